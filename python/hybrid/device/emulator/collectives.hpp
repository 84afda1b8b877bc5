// CUDA's barriers, shuffles, votes and atomics, on the scheduler's two kinds of meeting.
#pragma once

namespace hybrid_emulator {

template <typename T>
Meeting meet_with(LaneMask mask, T value) {
  static_assert(sizeof value <= sizeof(std::uint64_t));
  std::uint64_t word = 0;
  memcpy(&word, &value, sizeof value);
  return meet_warp(mask, word);
}

// The value of a lane that did not come is undefined on a GPU. Here it is all ones: a NaN, or -1.
template <typename T>
T value_of(const Meeting& meeting, int source) {
  const std::uint64_t word = meeting.lanes >> source & 1 ? meeting.words[source] : ~0ULL;
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}

template <typename T>
T shuffle(LaneMask mask, T value, int source) {
  return value_of<T>(meet_with(mask, value), source);
}

template <typename T, typename Combine>
T reduce(LaneMask mask, T value, Combine combine) {
  const Meeting meeting = meet_with(mask, value);
  for (LaneMask others = meeting.lanes & ~(1ULL << lane); others; others &= others - 1) {
    value = combine(value, value_of<T>(meeting, __builtin_ctzll(others)));
  }
  return value;
}

using Ballot = std::conditional_t<warpSize == 64, unsigned long long, unsigned>;

}  // namespace hybrid_emulator

inline void __syncthreads() { hybrid_emulator::meet_block(false); }
inline int __syncthreads_count(int vote) { return hybrid_emulator::meet_block(vote).yes; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __syncwarp(uint64_t mask = ~0ULL) { hybrid_emulator::meet_warp(mask, 0); }
inline void __threadfence() { hybrid_emulator::fence(); }
inline void __threadfence_block() { hybrid_emulator::fence(); }
inline void __threadfence_system() { hybrid_emulator::fence(); }

template <typename T>
T __shfl_sync(uint64_t mask, T value, int source, int width = warpSize) {
  return hybrid_emulator::shuffle(mask, value, (hybrid_emulator::lane & -width) | (source & (width - 1)));
}
template <typename T>
T __shfl_up_sync(uint64_t mask, T value, int delta, int width = warpSize) {
  const int lane = hybrid_emulator::lane;
  return hybrid_emulator::shuffle(mask, value, lane % width >= delta ? lane - delta : lane);
}
template <typename T>
T __shfl_down_sync(uint64_t mask, T value, int delta, int width = warpSize) {
  const int lane = hybrid_emulator::lane;
  return hybrid_emulator::shuffle(mask, value, lane % width + delta < width ? lane + delta : lane);
}
template <typename T>
T __shfl_xor_sync(uint64_t mask, T value, int flip, int width = warpSize) {
  const int lane = hybrid_emulator::lane;
  return hybrid_emulator::shuffle(mask, value, (lane ^ flip) <= (lane | (width - 1)) ? lane ^ flip : lane);
}

inline hybrid_emulator::Ballot __activemask() { return hybrid_emulator::meet_warp(0, 0).lanes; }
inline hybrid_emulator::Ballot __ballot_sync(uint64_t mask, int vote) {
  return hybrid_emulator::reduce(mask, uint64_t(vote != 0) << hybrid_emulator::lane,
                                 [](uint64_t a, uint64_t b) { return a | b; });
}
inline int __any_sync(uint64_t mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(uint64_t mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

// One fiber runs at a time, so a plain update is atomic. The watch for races must not see it.
#define HYBRID_UPDATE(atomic, expression)                                                \
  template <typename T>                                                                  \
  __attribute__((no_sanitize("thread"))) T atomic(T* address, std::common_type_t<T> b) { \
    const T a = *address;                                                                \
    *address = expression;                                                               \
    return a;                                                                            \
  }
#define HYBRID_UPDATE_AND_REDUCTION(atomic, reduction, expression)                    \
  HYBRID_UPDATE(atomic, expression)                                                   \
  template <typename T>                                                               \
  T reduction(uint64_t mask, T value) {                                               \
    return hybrid_emulator::reduce(mask, value, [](T a, T b) { return expression; }); \
  }
// clang-format off
HYBRID_UPDATE_AND_REDUCTION(atomicAdd, __reduce_add_sync, a + b)
HYBRID_UPDATE_AND_REDUCTION(atomicMin, __reduce_min_sync, b < a ? b : a)
HYBRID_UPDATE_AND_REDUCTION(atomicMax, __reduce_max_sync, b > a ? b : a)
HYBRID_UPDATE_AND_REDUCTION(atomicAnd, __reduce_and_sync, a & b)
HYBRID_UPDATE_AND_REDUCTION(atomicOr, __reduce_or_sync, a | b)
HYBRID_UPDATE_AND_REDUCTION(atomicXor, __reduce_xor_sync, a ^ b)
HYBRID_UPDATE(atomicSub, a - b)
HYBRID_UPDATE(atomicExch, b)
HYBRID_UPDATE(atomicInc, a >= b ? 0 : a + 1)
HYBRID_UPDATE(atomicDec, a == 0 || a > b ? b : a - 1)
// clang-format on

template <typename T>
T atomicCAS(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {
  return atomicExch(address, *address == expected ? value : *address);
}
