// The last kernel of the split product: computes again, from A and B themselves, what the range guard
// doubted. On ordinary data every block returns at once.
// Requires: built without fused multiply-add.
// Launch:   kTileThreads threads, and one block for each patch, row by row.
#include "../tile.cuh"
#include "format.cuh"

// Up to this many elements cost less one at a time than the whole patch does.
constexpr unsigned kFewDoubts = 64;

// Each warp searches some rows of the patch for NaNs, and replaces them by dot products in FP64.
__device__ void repair_elements(const Matrix<float>& a, const Matrix<float>& b, const Matrix<float>& c,
                                long long top, long long left) {
  const int lane = threadIdx.x % 32;
  for (int n = threadIdx.x - lane; n < kPatchEdge * kPatchEdge; n += kTileThreads) {
    const long long row = top + n / kPatchEdge, first = left + n % kPatchEdge;
    const float value = c.at_or_zero(row, first + lane);
    for (unsigned found = __ballot_sync(~0u, value != value); found; found &= found - 1) {
      const long long column = first + __ffs(found) - 1;
      double sum = 0;
#pragma unroll 16
      for (long long p = lane; p < a.columns; p += 32) sum += double(a(row, p)) * b(p, column);
      for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
      if (first + lane == column) c(row, column) = sum;
    }
  }
}

extern "C" __global__ void __launch_bounds__(kTileThreads)
    split_repair(const __grid_constant__ Product product) {
  const Matrix<float>&a = product.a, &b = product.b, &c = product.c;
  const unsigned count = product.doubts[blockIdx.x];
  if (count == 0) return;
  const long long across = patches_along(c.columns);
  const long long top = blockIdx.x / across * kPatchEdge, left = blockIdx.x % across * kPatchEdge;
  if (count & kOutOfRange) {
    // Only the gold's own arithmetic overflows exactly where the gold does.
    multiply_tile<float, float, kPatchEdge>(a, b, c, top, left);
  } else if (count > kFewDoubts) {
    multiply_tile<float, double, kPatchEdge>(a, b, c, top, left);
  } else {
    repair_elements(a, b, c, top, left);
  }
}
