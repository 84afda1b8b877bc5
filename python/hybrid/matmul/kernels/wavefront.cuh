// A wavefront of 64 lanes and its instruction v_mfma_f32_32x32x2f32, which does D += A B for a 32 by 2
// matrix A and a 2 by 32 matrix B. Lane l brings A[l % 32][l / 32] and B[l / 32][l % 32], and holds
// D[result_row(l, r)][l % 32] in register r of 16.
//
// HYBRID_WARP_SIZE is 64 on AMD, where a thread is a lane. It is 32 on NVIDIA, where a thread plays two
// lanes.
#pragma once

constexpr int kLanesPerThread = 64 / HYBRID_WARP_SIZE;

__device__ inline int lane_played(int role) { return threadIdx.x % HYBRID_WARP_SIZE + 32 * role; }
__device__ inline int result_row(int lane, int r) { return 8 * (r / 4) + 4 * (lane / 32) + r % 4; }

#if HYBRID_WARP_SIZE == 64

using Results = float __attribute__((vector_size(16 * sizeof(float))));

__device__ inline void mfma_32x32x2(const float (&a)[1], const float (&b)[1], Results (&d)[1]) {
  d[0] = __builtin_amdgcn_mfma_f32_32x32x2f32(a[0], b[0], d[0], 0, 0, 0);
}

#else

using Results = float[16];

// A thread's two lanes hold both terms of its column of B, so only A has to travel.
__device__ inline void mfma_32x32x2(const float (&a)[2], const float (&b)[2], Results (&d)[2]) {
#pragma unroll
  for (int role = 0; role < 2; ++role) {
#pragma unroll
    for (int r = 0; r < 16; ++r) {
      const int row = result_row(lane_played(role), r);
      d[role][r] = fmaf(__shfl_sync(~0u, a[0], row), b[0], d[role][r]);
      d[role][r] = fmaf(__shfl_sync(~0u, a[1], row), b[1], d[role][r]);
    }
  }
}

#endif
