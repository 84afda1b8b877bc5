// C = A + B, for any strides. One thread adds one element.
// Requires: C is an input itself, or overlaps neither.
// Launch:   a thread for each element, row by row.
// Ensures:  the gold's bits.
#include "complex.cuh"
#include "matrix.cuh"

template <typename T>
__global__ void strided(Operands<T> operands) {
  const auto [a, b, c] = operands;
  const long long k = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  const long long i = k / c.columns, j = k % c.columns;
  if (i < c.rows) c(i, j) = a(i, j) + b(i, j);
}
