// Computes again each tile of a complex C = A B that holds an infinity or a NaN. BLAS ends by multiplying
// by 1 + 0i, which turns a complex infinity into a NaN.
// Requires: built without fused multiply-add.
// Launch:   as tiled.cu.
// Ensures:  those tiles have the gold's bits, and the others are not written.
#include "complex.cuh"
#include "tile.cuh"

template <typename T, int kEdge>
__global__ void __launch_bounds__(kTileThreads) mend(Operands<T> operands) {
  const auto [a, b, c] = operands;
  const long long across = (c.columns + kEdge - 1) / kEdge;
  const long long top = blockIdx.x / across * kEdge, left = blockIdx.x % across * kEdge;
  bool is_finite = true;
  for (int n = threadIdx.x; n < kEdge * kEdge; n += kTileThreads) {
    const T value = c.at_or_zero(top + n / kEdge, left + n % kEdge);
    is_finite &= isfinite(value.re) && isfinite(value.im);
  }
  if (!__syncthreads_and(is_finite)) multiply_tile<T, T, kEdge>(a, b, c, top, left);
}
