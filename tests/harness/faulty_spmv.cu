// A CSR product with one fault, chosen by number. 0 is the correct kernel.
__global__ void product(int fault, int rows, const int* indptr, const int* indices, float* values, float* x,
                        float* y) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  const bool here = row == 37;
  float sum = 0;
  for (int k = indptr[row + 1] - 1; k >= indptr[row] + (fault == 1 && here); --k)
    sum += values[k] * x[indices[k]];
  if (fault == 2 && here) sum = __int_as_float(0x7fc00000);
  if (fault == 3 && here) return;
  if (fault == 4 && here) y[rows] = 0;
  if (fault == 5 && here) y[-1] += 0.0f * sum + 1;
  if (fault == 6 && here) values[indptr[row]] = 0;
  if (fault == 7 && here) sum += y[row];
  if (fault == 8 && here) sum += 0 * x[-1];
  y[row] = sum;
}
