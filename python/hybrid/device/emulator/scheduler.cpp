// Runs the threads of a block as fibers. Each warp runs as far as it can before the next one starts,
// which is the order that a missing barrier survives least. The caller holds a lock.
#include "scheduler.hpp"

#include <link.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "races.hpp"

namespace hybrid_emulator {

constexpr int kGuardBytes = 1024;
uint3 threadIdx, blockIdx, blockDim, gridDim;
int lane;
alignas(1024) unsigned char dynamic_shared[256 * 1024];

namespace {

enum Fault { kNone, kDeadlock, kSharedOverrun, kRace };
// As a float or a double, this byte makes a NaN.
constexpr unsigned char kPoison = 0xff, kGuard = 0xfb;
// More than the 512 KiB of local memory that a GPU gives a thread.
constexpr std::size_t kStackBytes = 1024 * 1024;

struct Span {
  char* start;
  std::size_t bytes;

  bool holds(const void* address) const {
    return std::size_t(static_cast<const char*>(address) - start) < bytes;
  }
};

// swapcontext makes a system call at each switch, so it only starts a fiber, and _longjmp does the rest.
struct Fiber {
  jmp_buf resume;
  Span stack;
};

struct Thread {
  enum { kReady, kAtWarp, kAtBlock, kReturned } state;
  Fiber* fiber;
  uint3 index;
  LaneMask mask;
  std::uint64_t word;
};

const Launch* launch;
Thread threads[1024];
Thread* running;
jmp_buf scheduler;
std::vector<Fiber*> idle_fibers;
std::uint64_t met_words[kMaxLanes];
Votes votes;
Span static_shared;
RaceWatch races;

void switch_to(jmp_buf from, jmp_buf to) {
  if (!_setjmp(from)) _longjmp(to, 1);
}

void suspend() { switch_to(running->fiber->resume, scheduler); }

void fiber_main() {
  for (;;) {
    suspend();
    launch->entry.call(launch->arguments);
    running->state = Thread::kReturned;
  }
}

void give_fiber(Thread& thread) {
  if (!idle_fibers.empty()) {
    thread.fiber = idle_fibers.back();
    idle_fibers.pop_back();
    return;
  }
  thread.fiber = new Fiber;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_size = kStackBytes;
  context.uc_stack.ss_sp =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  thread.fiber->stack = {static_cast<char*>(context.uc_stack.ss_sp), kStackBytes};
  mprotect(context.uc_stack.ss_sp, 65536, PROT_NONE);
  // Stacks that all start at the same offset in a page would fight over a few cache sets.
  static unsigned created = 0;
  context.uc_stack.ss_size -= created++ % 64 * 320;
  makecontext(&context, fiber_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

void resume(Thread& thread, int thread_lane) {
  running = &thread;
  threadIdx = thread.index;
  lane = thread_lane;
  if (!thread.fiber) give_fiber(thread);
  switch_to(scheduler, thread.fiber->resume);
  running = nullptr;
  races.finish_write();
  if (thread.state == Thread::kReturned) idle_fibers.push_back(thread.fiber);
}

// Frees each group of lanes that has fully met, and tells whether there was one.
bool release_lanes(Thread* warp, int lanes) {
  LaneMask live = 0, waiting = 0;
  for (int l = 0; l < lanes; ++l) {
    live |= LaneMask(warp[l].state != Thread::kReturned) << l;
    waiting |= LaneMask(warp[l].state == Thread::kAtWarp) << l;
  }
  bool released = false;
  while (waiting) {
    const LaneMask mask = warp[__builtin_ctzll(waiting)].mask;
    LaneMask group = 0;
    for (int l = 0; l < lanes; ++l) group |= LaneMask(waiting >> l & 1 && warp[l].mask == mask) << l;
    waiting &= ~group;
    if (mask & live & ~group) continue;
    for (int l = 0; l < lanes; ++l) {
      if (!(group >> l & 1)) continue;
      met_words[l] = warp[l].word;
      warp[l].mask = group;
      warp[l].state = Thread::kReady;
    }
    released = true;
  }
  if (released) races.note_warp_meeting((warp - threads) / launch->entry.warp_size);
  return released;
}

long long in_turn(long long turn, long long count) { return launch->reversed ? count - 1 - turn : turn; }

void run_warp(Thread* warp, int lanes) {
  do {
    for (int turn = 0; turn < lanes; ++turn) {
      const int l = in_turn(turn, lanes);
      if (warp[l].state == Thread::kReady) resume(warp[l], l);
    }
  } while (release_lanes(warp, lanes));
}

Fault run_block() {
  races.start_block();
  int count = 0;
  for (unsigned z = 0; z < blockDim.z; ++z) {
    for (unsigned y = 0; y < blockDim.y; ++y) {
      for (unsigned x = 0; x < blockDim.x; ++x) threads[count++] = {Thread::kReady, nullptr, {x, y, z}};
    }
  }
  const int warp_size = launch->entry.warp_size, warps = (count + warp_size - 1) / warp_size;
  do {
    for (int turn = 0; turn < warps; ++turn) {
      const int first = in_turn(turn, warps) * warp_size;
      run_warp(threads + first, std::min(warp_size, count - first));
    }
    races.note_barrier();
    votes = {};
    for (Thread* thread = threads; thread < threads + count; ++thread) {
      if (thread->state == Thread::kAtWarp) return kDeadlock;
      if (thread->state != Thread::kAtBlock) continue;
      thread->state = Thread::kReady;
      votes.yes += thread->word;
      votes.all += 1;
    }
  } while (votes.all);
  return races.has_seen_race() ? kRace : kNone;
}

Span thread_local_storage_around(void* address) {
  Span found = {static_cast<char*>(address), 0};
  const auto visit = [](dl_phdr_info* library, std::size_t, void* data) {
    Span& span = *static_cast<Span*>(data);
    char* const start = static_cast<char*>(library->dlpi_tls_data);
    for (int k = 0; start && k < library->dlpi_phnum; ++k) {
      const auto& segment = library->dlpi_phdr[k];
      if (segment.p_type == PT_TLS && Span{start, segment.p_memsz}.holds(span.start)) {
        span = {start, segment.p_memsz};
        return 1;
      }
    }
    return 0;
  };
  dl_iterate_phdr(visit, &found);
  return found;
}

// Watching is slow, so only the run in reverse order does it.
void before_write(const void* address, int bytes) {
  if (!running || !launch->reversed || running->fiber->stack.holds(address)) return;
  const bool is_shared = static_shared.holds(address) ||
                         Span{reinterpret_cast<char*>(dynamic_shared), sizeof dynamic_shared}.holds(address);
  races.before_write(address, bytes, is_shared, running - threads, launch->entry.warp_size);
}

}  // namespace

void fence() { races.note_fence(); }

Votes meet_block(bool vote) {
  running->state = Thread::kAtBlock;
  running->word = vote;
  suspend();
  return votes;
}

Meeting meet_warp(LaneMask mask, std::uint64_t word) {
  running->state = Thread::kAtWarp;
  running->mask = mask;
  running->word = word;
  suspend();
  return {running->mask, met_words};
}

extern "C" int hybrid_run_blocks(const Launch* request, long long first, long long end) {
  launch = request;
  gridDim = launch->grid;
  blockDim = launch->block;
  const long long plane = 1LL * gridDim.x * gridDim.y;
  if (first == 0) races.start_launch();
  static_shared = thread_local_storage_around(launch->entry.shared_anchor());
  unsigned char* const guard = dynamic_shared + launch->shared_bytes;
  std::memset(guard, kGuard, kGuardBytes);

  for (long long turn = first; turn < end; ++turn) {
    const long long block = in_turn(turn, plane * gridDim.z);
    blockIdx = {unsigned(block % gridDim.x), unsigned(block % plane / gridDim.x), unsigned(block / plane)};
    // On a GPU, shared memory starts as whatever the last block left.
    std::memset(static_shared.start, kPoison, static_shared.bytes);
    std::memset(dynamic_shared, kPoison, launch->shared_bytes);
    if (const Fault fault = run_block()) return fault;
  }
  return std::count(guard, guard + kGuardBytes, kGuard) == kGuardBytes ? kNone : kSharedOverrun;
}

// Code that is built with -fsanitize=thread calls these before each access. They stand in for the
// sanitizer's own library. Writes of under four bytes are not watched.
#define HYBRID_ON_ACCESS(kind, bytes)                          \
  extern "C" void __tsan_##kind##read##bytes() {}              \
  extern "C" void __tsan_##kind##write##bytes(void* address) { \
    if (bytes >= 4) before_write(address, bytes);              \
  }
#define HYBRID_ON_EITHER_ALIGNMENT(bytes) HYBRID_ON_ACCESS(, bytes) HYBRID_ON_ACCESS(unaligned_, bytes)
// clang-format off
HYBRID_ON_EITHER_ALIGNMENT(1)
HYBRID_ON_EITHER_ALIGNMENT(2)
HYBRID_ON_EITHER_ALIGNMENT(4)
HYBRID_ON_EITHER_ALIGNMENT(8)
HYBRID_ON_EITHER_ALIGNMENT(16)
extern "C" void __tsan_write_range(void* address, std::size_t bytes) {
  if (bytes >= 4) before_write(address, std::min<std::size_t>(bytes, 16));
}
// clang-format on
extern "C" void __tsan_read_range() {}
extern "C" void __tsan_init() {}
extern "C" void __tsan_func_entry() {}
extern "C" void __tsan_func_exit() {}
extern "C" void __tsan_vptr_read() {}
extern "C" void __tsan_vptr_update() {}

}  // namespace hybrid_emulator
