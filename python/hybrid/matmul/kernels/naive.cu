// C = A B. One thread computes one element, straight from global memory, as the original program does.
// Requires: C overlaps no input.
// Launch:   any 2-D block. The grid covers the columns along x, and has any height.
// Ensures:  writes all of C and never reads it. Fused multiply-add may round unlike the gold.
#include "complex.cuh"
#include "matrix.cuh"

template <typename T>
__global__ void naive(Operands<T> operands) {
  const auto [a, b, c] = operands;
  const long long j = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (j >= c.columns) return;
  for (long long i = blockIdx.y * blockDim.y + threadIdx.y; i < c.rows; i += gridDim.y * blockDim.y) {
    T sum = 0;
    for (long long p = 0; p < a.columns; ++p) sum += a(i, p) * b(p, j);
    c(i, j) = sum;
  }
}
