// One thread to each cell of unew. Launch it with an extent of nx, ny.
extern "C" __global__ void relax(int nx, int ny, double alpha, const double* u, double* unew) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= nx || j >= ny) return;
  const long long row = nx + 2;
  const double* cell = u + (i + 1) + row * (j + 1);
  const double neighbours = (cell[-1] + cell[1]) + (cell[-row] + cell[row]);
  unew[i + 1LL * nx * j] = (1 - 4 * alpha) * *cell + alpha * neighbours;
}

// The same, with a slip that np.allclose lets through.
extern "C" __global__ void relax_with_slip(int nx, int ny, double alpha, const double* u, double* unew) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= nx || j >= ny) return;
  const long long row = nx + 2;
  const double* cell = u + (i + 1) + row * (j + 1);
  const float rate = alpha;
  unew[i + 1LL * nx * j] = *cell + rate * (cell[-1] + cell[1] + cell[-row] + cell[row] - 4 * *cell);
}
