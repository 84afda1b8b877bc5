// What an emulated kernel and the scheduler know of each other.
#pragma once

#include <cstdint>

struct uint3 {
  unsigned x, y, z;
};

namespace hybrid_emulator {

constexpr int kMaxLanes = 64;
using LaneMask = std::uint64_t;

// The running thread. The scheduler sets these at each switch.
extern uint3 threadIdx, blockIdx, blockDim, gridDim;
extern int lane;
extern unsigned char dynamic_shared[];

// Waits for every thread of the block that has not returned, and counts their votes.
struct Votes {
  int yes, all;
};
Votes meet_block(bool vote);

// Waits for the lanes of `mask` that have not returned, and shows the word that each brought.
// A mask of 0 meets whichever lanes come. The view lasts until the caller next waits.
struct Meeting {
  LaneMask lanes;
  const std::uint64_t* words;
};
Meeting meet_warp(LaneMask mask, std::uint64_t word);

void fence();

struct Entry {
  void (*call)(void* const* arguments);
  // An address in the library's thread-local storage, which is its static shared memory.
  void* (*shared_anchor)();
  const int* parameter_bytes;
  int parameter_count;
  int warp_size;
};

struct Launch {
  Entry entry;
  void* const* arguments;
  uint3 grid, block;
  int shared_bytes;
  int reversed;
};

}  // namespace hybrid_emulator
