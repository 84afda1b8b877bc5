// CUDA's barriers, shuffles and votes, on the scheduler's two kinds of meeting.
#pragma once

namespace hybrid_emulator {

static constexpr const int& lane = registers.lane;

template <typename T>
LaneMask meet_with(LaneMask mask, T value) {
  static_assert(sizeof value <= sizeof(std::uint64_t));
  std::uint64_t word = 0;
  memcpy(&word, &value, sizeof value);
  return meet_warp(mask, word);
}

// What a lane brought to the last meeting. If it did not come, that is undefined on a GPU. Here it is all
// ones: a NaN, or -1.
template <typename T>
T value_of(LaneMask lanes, int source) {
  const std::uint64_t word = lanes >> source & 1 ? registers.words[source] : ~0ULL;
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
  const LaneMask lanes = meet_with(mask, value);
  for (LaneMask others = lanes & ~(1ULL << lane); others; others &= others - 1) {
    value = combine(value, value_of<T>(lanes, __builtin_ctzll(others)));
  }
  return value;
}

// The lanes that bring the same bits, and in `lanes` all that came.
template <typename T>
LaneMask match(LaneMask mask, T value, LaneMask& lanes) {
  LaneMask same = 0;
  lanes = meet_with(mask, value);
  for (int l = 0; l < warpSize; ++l) same |= LaneMask(registers.words[l] == registers.words[lane]) << l;
  return same & lanes;
}

using Mask = std::conditional_t<warpSize == 64, unsigned long long, unsigned>;

}  // namespace hybrid_emulator

inline void __syncthreads(int line = __builtin_LINE()) { hybrid_emulator::meet_block(false, line); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return hybrid_emulator::meet_block(vote, line).yes;
}
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(vote, line) != 0;
}
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return __syncthreads_count(!vote, line) == 0;
}
inline void __syncwarp(hybrid_emulator::Mask mask = -1) { hybrid_emulator::meet_warp(mask, 0); }
inline void __threadfence() { hybrid_emulator::fence(); }
inline void __threadfence_block() { hybrid_emulator::fence(); }
inline void __threadfence_system() { hybrid_emulator::fence(); }

// clang-format off
#define HYBRID_SHUFFLE(T, name, Operand, source)                                          \
  inline T name(hybrid_emulator::Mask mask, T value, Operand operand, int width = warpSize) { \
    const unsigned lane = hybrid_emulator::lane, by = operand & (warpSize - 1);                \
    return hybrid_emulator::shuffle(mask, value, source);                                 \
  }
#define HYBRID_EXCHANGES(T)                                                                            \
  HYBRID_SHUFFLE(T, __shfl_sync, int, (lane & -width) | (by & (width - 1)))                            \
  HYBRID_SHUFFLE(T, __shfl_up_sync, unsigned, lane % width >= by ? lane - by : lane)                   \
  HYBRID_SHUFFLE(T, __shfl_down_sync, unsigned, lane % width + by < width ? lane + by : lane)          \
  HYBRID_SHUFFLE(T, __shfl_xor_sync, int, (lane ^ by) <= (lane | (width - 1)) ? lane ^ by : lane)      \
  inline hybrid_emulator::Mask __match_any_sync(hybrid_emulator::Mask mask, T value) {                 \
    hybrid_emulator::LaneMask lanes;                                                                   \
    return hybrid_emulator::match(mask, value, lanes);                                                 \
  }                                                                                                    \
  inline hybrid_emulator::Mask __match_all_sync(hybrid_emulator::Mask mask, T value, int* are_same) {  \
    hybrid_emulator::LaneMask lanes, same = hybrid_emulator::match(mask, value, lanes);                \
    return (*are_same = same == lanes) ? mask : 0;                                                     \
  }
HYBRID_EXCHANGES(int) HYBRID_EXCHANGES(long) HYBRID_EXCHANGES(long long)
HYBRID_EXCHANGES(unsigned) HYBRID_EXCHANGES(unsigned long) HYBRID_EXCHANGES(unsigned long long)
HYBRID_EXCHANGES(float) HYBRID_EXCHANGES(double)

#define HYBRID_REDUCTION(T, name, expression)                                         \
  inline T __reduce_##name##_sync(hybrid_emulator::Mask mask, T value) {              \
    return hybrid_emulator::reduce(mask, value, [](T a, T b) { return expression; }); \
  }
HYBRID_REDUCTION(int, add, a + b) HYBRID_REDUCTION(unsigned, add, a + b)
HYBRID_REDUCTION(int, min, min(a, b)) HYBRID_REDUCTION(unsigned, min, min(a, b))
HYBRID_REDUCTION(int, max, max(a, b)) HYBRID_REDUCTION(unsigned, max, max(a, b))
HYBRID_REDUCTION(unsigned, and, a & b) HYBRID_REDUCTION(unsigned, or, a | b)
HYBRID_REDUCTION(unsigned, xor, a ^ b)
// clang-format on

inline hybrid_emulator::Mask __activemask() { return hybrid_emulator::meet_warp(0, 0); }
inline hybrid_emulator::Mask __ballot_sync(hybrid_emulator::Mask mask, int vote) {
  return hybrid_emulator::reduce(mask, uint64_t(vote != 0) << hybrid_emulator::lane,
                                 [](uint64_t a, uint64_t b) { return a | b; });
}
inline int __any_sync(hybrid_emulator::Mask mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(hybrid_emulator::Mask mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline int __uni_sync(hybrid_emulator::Mask mask, int vote) {
  return __all_sync(mask, vote) | __all_sync(mask, !vote);
}
