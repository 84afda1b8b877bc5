// What Python asks of a run, and what it learns. structs.py mirrors the structs.
#pragma once

#include <setjmp.h>

#include <functional>
#include <map>

#include "hybrid/scheduler.hpp"

namespace hybrid_emulator {

struct Conditions {
  bool is_reversed, is_watched, is_eager;
  unsigned char unset_byte;
  // A step is the start of a thread, or a use of memory. The run is stopped after the block that passes this.
  long long most_steps;
};

struct Access {
  // As an offset into the library, or 0.
  std::size_t code;
  int thread;
  Use use;
};

struct Finding {
  Fault fault;
  char text[256], kernel[128];
  const void* address;
  // Of the address, in the library's thread-local storage. -1 in global memory, and -2 in dynamic shared.
  long long shared_offset;
  std::size_t allocated_at;
  Access access, earlier;
  bool is_across_blocks, is_across_streams;
};

struct Findings {
  Finding failure;
  // A race that is harmless in some idioms, and a read of memory that nothing has set.
  Finding doubtful_race, unset_read;
  long long steps, launches;
  bool has_allocated, may_lack_a_wait, is_watch_full;
};

extern "C" Conditions hybrid_conditions;
extern "C" Findings hybrid_findings;
extern "C" bool hybrid_run_blocks(const Launch* launch, long long first, long long end);

struct Span {
  const char* start;
  std::size_t bytes;

  bool holds(const void* address) const { return std::uintptr_t(address) - std::uintptr_t(start) < bytes; }
};

// For each stream, how many pieces of its work.
using Clock = std::map<const void*, long>;

// A piece of work, and those that it must follow. It counts itself among them.
struct StreamWork {
  const void* stream;
  const Clock* follows;
};

// While a host function runs, the runtime knows which memory is whose.
struct HostCall {
  Library* library;
  jmp_buf exit;
  void (*check)(const void* address, Use use, const void* code, bool in_kernel);
  const void* (*allocated_at)(const void* address);
  StreamWork work;
};
extern HostCall* host_call;

[[noreturn]] void fail_at(const void* address, Fault fault, const void* code, const char* text);
void note_unset_read(const void* address, const void* code);
// A stream's copy, which `make` makes, may race with the work of another stream. A null side is not watched.
void watch_copy(const void* to, const void* from, std::size_t bytes, const void* code,
                const std::function<void()>& make);
// Once the host has waited for all their work.
void forget_streams();
// Once it may be given out again.
void forget_memory(const void* address, std::size_t bytes);

}  // namespace hybrid_emulator
