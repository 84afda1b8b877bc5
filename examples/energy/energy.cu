constexpr int kBlock = 256;

// Every thread of the block must call this. Thread 0 gets the sum.
__device__ double block_sum(double value) {
  __shared__ double sums[kBlock];
  sums[threadIdx.x] = value;
  for (int half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  return threadIdx.x == 0 ? sums[0] : 0;
}

// Each block leaves the sum over its own particles in partial.
__global__ void sum_particles(int n, const double* amass, const double* v, double* partial) {
  double sum = 0;
  for (long long i = blockIdx.x * kBlock + threadIdx.x; i < n; i += gridDim.x * kBlock) {
    const double* velocity = v + 3 * i;
    sum += amass[i] * (velocity[0] * velocity[0] + velocity[1] * velocity[1] + velocity[2] * velocity[2]);
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) partial[blockIdx.x] = sum;
}

// One block adds them up.
__global__ void sum_blocks(int count, const double* partial, double* energy) {
  double sum = 0;
  for (int i = threadIdx.x; i < count; i += kBlock) sum += partial[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *energy = 0.5 * sum;
}
