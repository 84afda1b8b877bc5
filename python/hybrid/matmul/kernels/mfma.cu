// C = A B in FP32, on AMD's matrix cores. Four wavefronts share a 64 by 64 tile, and each builds a
// quarter of it by rank-2 updates in which all 64 lanes work.
// Requires: C overlaps no input.
// Launch:   4 * HYBRID_WARP_SIZE threads, and one block for each tile, row by row.
// Ensures:  writes all of C and never reads it. Terms are added in order, with fused multiply-add.
#include "matrix.cuh"
#include "wavefront.cuh"

constexpr int kEdge = 64, kDepth = 16, kThreads = 4 * HYBRID_WARP_SIZE;
using Panel = float[kDepth][kEdge + 1];

// Elements outside the matrix become zeros, which is how any shape fits the instruction.
__device__ void load_panel(const Matrix<float>& lines, long long first_line, long long first_term,
                           Panel& panel) {
  const bool along_terms = lines.runs_along_rows();
  for (int n = threadIdx.x; n < kEdge * kDepth; n += kThreads) {
    const int line = along_terms ? n / kDepth : n % kEdge, term = along_terms ? n % kDepth : n / kEdge;
    panel[term][line] = lines.at_or_zero(first_line + line, first_term + term);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads) mfma(Operands<float> operands) {
  const auto [a, b, c] = operands;
  __shared__ Panel a_panel, b_panel;
  const long long across = (c.columns + kEdge - 1) / kEdge;
  const long long top = blockIdx.x / across * kEdge, left = blockIdx.x % across * kEdge;
  const int wavefront = threadIdx.x / HYBRID_WARP_SIZE, down = wavefront / 2 * 32, right = wavefront % 2 * 32;

  Results sums[kLanesPerThread] = {};
  for (long long first = 0; first < a.columns; first += kDepth) {
    load_panel(a, top, first, a_panel);
    load_panel(b.transposed(), left, first, b_panel);
    __syncthreads();
    for (int p = 0; p < kDepth; p += 2) {
      float a_part[kLanesPerThread], b_part[kLanesPerThread];
      for (int role = 0; role < kLanesPerThread; ++role) {
        const int lane = lane_played(role);
        a_part[role] = a_panel[p + lane / 32][down + lane % 32];
        b_part[role] = b_panel[p + lane / 32][right + lane % 32];
      }
      mfma_32x32x2(a_part, b_part, sums);
    }
    __syncthreads();
  }

#pragma unroll
  for (int role = 0; role < kLanesPerThread; ++role) {
    const int lane = lane_played(role);
#pragma unroll
    for (int r = 0; r < 16; ++r) {
      const long long row = top + down + result_row(lane, r), column = left + right + lane % 32;
      if (c.has(row, column)) c(row, column) = sums[role][r];
    }
  }
}
