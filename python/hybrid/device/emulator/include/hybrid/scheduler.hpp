// What an emulated kernel and the scheduler know of each other. structs.py mirrors the structs.
#pragma once

#include <cstddef>
#include <cstdint>

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 sizes) : dim3(sizes.x, sizes.y, sizes.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

namespace hybrid_emulator {

constexpr int kMaxLanes = 64;
using LaneMask = std::uint64_t;

// What the running thread would find in a GPU's registers. The scheduler sets them at each switch.
struct Registers {
  uint3 thread, block;
  dim3 block_size, grid_size;
  int lane;
  // What each lane brought to the last meeting of the warp.
  std::uint64_t words[kMaxLanes];
};
extern Registers registers;
extern unsigned char* const dynamic_shared;

// Waits for every thread of the block that has not returned, and counts their votes.
struct Votes {
  int yes, all;
};
Votes meet_block(bool vote, int line);

// Waits for the lanes of `mask` that have not returned, and tells which came. A mask of 0 meets whichever
// lanes come.
LaneMask meet_warp(LaneMask mask, std::uint64_t word);

void fence();

enum class Use { kRead, kWrite, kAtomicSum, kAtomic };
// A watched library calls this before each use of memory. `code` is where the use is made.
void before_access(const void* address, std::size_t bytes, Use use, const void* code);
void after_malloc(const void* address, std::size_t bytes);
void after_misalignment(const void* address, const void* code);
[[noreturn]] void fail_assertion(const char* condition, const void* code);

// faults.py turns each into an exception.
enum class Fault {
  kNone,
  kWrong,
  kRace,
  kNullPointer,
  kHangs,
  kBadLaunch,
  kNotEmulated,
  kNoMemory,
  kStopped
};
// Ends the launch, and the host function that made it.
[[noreturn]] void fail(Fault fault, const void* code, const char* format, ...);

// A variable in a library's thread-local storage, where its static shared memory lies.
struct Variable {
  std::size_t offset, bytes;
  bool is_shared;
};

struct Library {
  // An address in its thread-local storage.
  void* (*anchor)();
  const char *start, *end;
  int warp_size;
  // In order of offset. A library that is not watched has none.
  const Variable* variables;
  int variable_count;
  // What lies between the variables, or -1 before the first launch.
  int gap_byte;
};

// Each library has its own.
extern Library library;

struct Entry {
  void (*call)(void* const* arguments, void* result);
  const int* parameter_bytes;
  int parameter_count;
  Library* library;
};

struct Launch {
  void (*call)(void* const* arguments, void* result);
  void* const* arguments;
  Library* library;
  const char* name;
  dim3 grid, block;
  int dynamic_bytes;
  // The most shared memory, static and dynamic together.
  int allowed_bytes;
};

}  // namespace hybrid_emulator
