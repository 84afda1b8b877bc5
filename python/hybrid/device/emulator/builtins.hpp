// Makes CUDA device code compile as C++. Define HYBRID_WARP_SIZE as 64 for AMD's wavefronts.
#pragma once

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <type_traits>
#include <utility>

#include "scheduler.hpp"

#define HYBRID_EMULATOR 1
#ifndef HYBRID_WARP_SIZE
#define HYBRID_WARP_SIZE 32
#endif

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
// Fibers share their thread's storage, and the scheduler can find it all and poison it for each block.
#define __shared__ thread_local

using hybrid_emulator::blockDim, hybrid_emulator::blockIdx, hybrid_emulator::gridDim,
    hybrid_emulator::threadIdx;
constexpr int warpSize = HYBRID_WARP_SIZE;

#include "collectives.hpp"
#include "intrinsics.hpp"
#include "mfma.hpp"

namespace hybrid_emulator {

struct DynamicShared {
  template <typename T>
  operator T*() const {
    return reinterpret_cast<T*>(dynamic_shared);
  }
};

template <typename To>
To read_as(const void* bytes) {
  To value;
  memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename... Parameters, std::size_t... k>
void unpack(void (*kernel)(Parameters...), void* const* arguments, std::index_sequence<k...>) {
  kernel(read_as<Parameters>(arguments[k])...);
}

static void* shared_anchor() {
  thread_local char anchor;
  return &anchor;
}

template <auto kernel, typename... Parameters>
Entry describe(void (*)(Parameters...)) {
  static constexpr int bytes[] = {sizeof(Parameters)..., 0};
  const auto call = [](void* const* arguments) {
    unpack(kernel, arguments, std::index_sequence_for<Parameters...>());
  };
  return {call, shared_anchor, bytes, sizeof...(Parameters), warpSize};
}

template <auto kernel>
Entry entry() {
  return describe<kernel>(kernel);
}

}  // namespace hybrid_emulator
