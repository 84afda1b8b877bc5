// Reductions over a warp of 32 lanes. Every lane must call them, and every lane gets the result.
#pragma once

#include "common.cuh"

template <typename T>
__device__ T from_partner(T value, int flip) {
  return __shfl_xor_sync(kAllLanes, value, flip);
}

template <typename Real>
__device__ Complex<Real> from_partner(Complex<Real> z, int flip) {
  return {from_partner(z.re, flip), from_partner(z.im, flip)};
}

// The sum over each aligned group of `lanes` lanes, a power of two, in a fixed order.
template <typename T>
__device__ T group_sum(T value, int lanes = kWarp) {
  for (int flip = lanes / 2; flip > 0; flip /= 2) value += from_partner(value, flip);
  return value;
}

__device__ inline int warp_min(int value) {
#if __CUDA_ARCH__ >= 800 || HYBRID_EMULATOR
  return __reduce_min_sync(kAllLanes, value);
#else
  for (int flip = kWarp / 2; flip > 0; flip /= 2) value = min(value, from_partner(value, flip));
  return value;
#endif
}

__device__ inline int warp_max(int value) { return ~warp_min(~value); }
