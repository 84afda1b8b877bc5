// C = A + B, where C runs along rows and B down columns. B turns a corner in shared memory, so that all
// three are read and written in whole cache lines. A may run either way.
// Requires: C is A itself, or overlaps neither input.
// Launch:   kThreads threads, and one block for each tile of kEdge by kEdge, row by row.
// Ensures:  the gold's bits.
#include "complex.cuh"
#include "matrix.cuh"

constexpr int kThreads = 256;

template <typename T, int kEdge>
__global__ void __launch_bounds__(kThreads) tiled(Operands<T> operands) {
  const auto [a, b, c] = operands;
  constexpr int kLinesAtOnce = kThreads / kEdge, kEach = kEdge / kLinesAtOnce;
  __shared__ T turned[kEdge][kEdge + 1];
  const unsigned across = (c.columns + kEdge - 1) / kEdge;
  const long long top = 1LL * kEdge * (blockIdx.x / across), left = 1LL * kEdge * (blockIdx.x % across);
  const int along = threadIdx.x % kEdge, line = threadIdx.x / kEdge;
  const bool a_is_straight = a.runs_along_rows();

  // All the loads come first, so that they are in flight together.
  const Matrix<T> a_lines = a_is_straight ? a : a.transposed();
  const long long a_line = (a_is_straight ? top : left) + line,
                  a_along = (a_is_straight ? left : top) + along;
  T from_a[kEach], from_b[kEach];
#pragma unroll
  for (int n = 0; n < kEach; ++n) {
    from_a[n] = a_lines.at_or_zero(a_line + n * kLinesAtOnce, a_along);
    from_b[n] = b.at_or_zero(top + along, left + line + n * kLinesAtOnce);
  }
#pragma unroll
  for (int n = 0; n < kEach; ++n) {
    turned[along][line + n * kLinesAtOnce] = a_is_straight ? from_b[n] : from_a[n] + from_b[n];
  }
  __syncthreads();
#pragma unroll
  for (int n = 0; n < kEach; ++n) {
    const int row = line + n * kLinesAtOnce;
    const T value = turned[row][along];
    if (c.has(top + row, left + along))
      c(top + row, left + along) = a_is_straight ? from_a[n] + value : value;
  }
}
