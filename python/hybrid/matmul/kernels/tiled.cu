// C = A B, on any GPU. A block computes one tile, and each thread a register tile of it.
// Requires: C overlaps no input.
// Launch:   kTileThreads threads, and one block for each tile of kEdge by kEdge, row by row.
// Ensures:  writes all of C and never reads it. Built without fused multiply-add, it gives the gold's bits.
#include "complex.cuh"
#include "tile.cuh"

template <typename T, int kEdge>
__global__ void __launch_bounds__(kTileThreads, sizeof(T) == 4 ? 2 : 1) tiled(Operands<T> operands) {
  const auto [a, b, c] = operands;
  const long long across = (c.columns + kEdge - 1) / kEdge;
  multiply_tile<T, T, kEdge>(a, b, c, blockIdx.x / across * kEdge, blockIdx.x % across * kEdge);
}
