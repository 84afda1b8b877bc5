// Runs the threads of a block as fibers. Each warp runs as far as it can before the next one starts,
// which is the order that a missing barrier survives least. The caller holds a lock.
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "findings.hpp"
#include "races.hpp"
#include "shared_memory.hpp"

namespace hybrid_emulator {

Registers registers;
unsigned char* const dynamic_shared = dynamic_area + kMarginBytes;
Conditions hybrid_conditions;
Findings hybrid_findings;
HostCall* host_call;

namespace {

// More than the 512 KiB of local memory that a GPU gives a thread.
constexpr std::size_t kStackBytes = 1024 * 1024;
// A thread that reads one value this often may be waiting for another, which then gets a turn. If none of
// them can go on, it is given longer, since it may only be in a long loop.
constexpr long kShortPatience = 1 << 12, kLongPatience = 1 << 26;
constexpr std::uintptr_t kNullBytes = 1 << 16;

// swapcontext makes a system call at each switch, so it only starts a fiber, and _longjmp does the rest.
struct Fiber {
  jmp_buf resume;
  Span stack;
};

struct Thread {
  enum { kReady, kAtWarp, kAtBlock, kPolling, kReturned } state;
  Fiber* fiber;
  uint3 index;
  LaneMask mask;
  std::uint64_t word;
  int barrier_line;
  const void* polled;
  std::uint64_t polled_value;
};

const Launch* launch;
Thread threads[1024];
int thread_count;
Thread* running;
jmp_buf scheduler, end_of_launch;
std::vector<Fiber*> idle_fibers;
Votes votes;
long polls, patience;
bool has_progressed;
SharedMemory shared_memory;

std::size_t offset_in_library(const void* code) {
  const Library* const library = launch ? launch->library : host_call->library;
  return library->start < code && code < library->end ? (const char*)code - library->start : 0;
}

Finding finding_at(const void* address, Fault fault, const void* code) {
  Finding finding = {fault};
  finding.address = address;
  finding.shared_offset = launch ? shared_memory.offset_of(address) : -1;
  finding.allocated_at = host_call ? offset_in_library(host_call->allocated_at(address)) : 0;
  finding.access.code = offset_in_library(code);
  std::snprintf(finding.kernel, sizeof finding.kernel, "%s", launch ? launch->name : "");
  return finding;
}

[[noreturn]] void end_with(const Finding& finding) {
  hybrid_findings.failure = finding;
  _longjmp(launch ? end_of_launch : host_call->exit, 1);
}

void report_race(const Races::Race& race) {
  if (race.is_doubtful && hybrid_findings.doubtful_race.fault != Fault::kNone) return;
  Finding finding = finding_at(race.address, Fault::kRace, nullptr);
  finding.access = race.access, finding.earlier = race.earlier;
  finding.is_across_blocks = race.is_across_blocks, finding.is_across_streams = race.is_across_streams;
  if (!race.is_doubtful) end_with(finding);
  hybrid_findings.doubtful_race = finding;
}

Races races(report_race);

void switch_to(jmp_buf from, jmp_buf to) {
  if (!_setjmp(from)) _longjmp(to, 1);
}

void suspend(decltype(Thread::state) state) {
  races.finish_write();
  running->state = state;
  switch_to(running->fiber->resume, scheduler);
}

void fiber_main() {
  for (suspend(Thread::kReady);; suspend(Thread::kReturned)) launch->call(launch->arguments, nullptr);
}

void give_fiber(Thread& thread) {
  if (!idle_fibers.empty()) {
    thread.fiber = idle_fibers.back();
    idle_fibers.pop_back();
    return;
  }
  void* const stack =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) fail(Fault::kNoMemory, nullptr, "there is no memory for its threads' stacks");
  mprotect(stack, 65536, PROT_NONE);
  thread.fiber = new Fiber{{}, {static_cast<char*>(stack), kStackBytes}};
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stack;
  // Stacks that all start at the same offset in a page would fight over a few cache sets.
  static unsigned created = 0;
  context.uc_stack.ss_size = kStackBytes - created++ % 64 * 320;
  makecontext(&context, fiber_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

void drop_unfinished_fibers() {
  for (Thread* thread = threads; thread < threads + thread_count; ++thread) {
    if (!thread->fiber) continue;
    munmap(const_cast<char*>(thread->fiber->stack.start), kStackBytes);
    delete std::exchange(thread->fiber, nullptr);
  }
}

void resume(Thread& thread, int lane) {
  running = &thread;
  registers.thread = thread.index;
  registers.lane = lane;
  polls = 0;
  if (!thread.fiber) give_fiber(thread);
  switch_to(scheduler, thread.fiber->resume);
  running = nullptr;
  has_progressed |= thread.state != Thread::kPolling;
  if (thread.state == Thread::kReturned) idle_fibers.push_back(std::exchange(thread.fiber, nullptr));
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
      registers.words[l] = warp[l].word;
      warp[l].mask = group;
      warp[l].state = Thread::kReady;
    }
    released = true;
  }
  if (released) races.note_warp_meeting((warp - threads) / launch->library->warp_size);
  return released;
}

long long in_turn(long long turn, long long count) {
  return hybrid_conditions.is_reversed ? count - 1 - turn : turn;
}

void run_warp(Thread* warp, int lanes) {
  do {
    for (int turn = 0; turn < lanes; ++turn) {
      const int l = in_turn(turn, lanes);
      if (warp[l].state == Thread::kReady) resume(warp[l], l);
    }
  } while (release_lanes(warp, lanes));
}

bool release_pollers() {
  bool released = false;
  for (Thread* thread = threads; thread < threads + thread_count; ++thread) {
    if (thread->state == Thread::kPolling) thread->state = Thread::kReady, released = true;
  }
  patience = has_progressed ? kShortPatience : kLongPatience;
  return released;
}

// Whole warps may meet at different lines, and the hardware only counts them. The lanes of one may not.
void require_one_barrier(const Thread* warp, int lanes) {
  int line = 0;
  for (const Thread* thread = warp; thread < warp + lanes; ++thread) {
    if (thread->state != Thread::kAtBlock) continue;
    if (line && thread->barrier_line != line) {
      fail(Fault::kWrong, nullptr, "the threads of a warp wait at different barriers, on lines %d and %d",
           line, thread->barrier_line);
    }
    line = thread->barrier_line;
  }
}

bool release_barrier() {
  const int warp_size = launch->library->warp_size;
  for (int first = 0; first < thread_count; first += warp_size) {
    require_one_barrier(threads + first, std::min(warp_size, thread_count - first));
  }
  races.note_barrier();
  votes = {};
  for (Thread* thread = threads; thread < threads + thread_count; ++thread) {
    if (thread->state == Thread::kAtWarp) {
      fail(Fault::kHangs, nullptr, "its threads wait at different barriers or shuffles, so it would hang");
    }
    if (thread->state != Thread::kAtBlock) continue;
    thread->state = Thread::kReady;
    votes.yes += thread->word;
    votes.all += 1;
  }
  return votes.all;
}

void run_block() {
  thread_count = 0;
  for (unsigned z = 0; z < launch->block.z; ++z) {
    for (unsigned y = 0; y < launch->block.y; ++y) {
      for (unsigned x = 0; x < launch->block.x; ++x) {
        threads[thread_count++] = {Thread::kReady, nullptr, {x, y, z}};
      }
    }
  }
  hybrid_findings.steps += thread_count;
  shared_memory.start_block();
  races.start_block(thread_count);
  patience = kShortPatience;
  const int warp_size = launch->library->warp_size, warps = (thread_count + warp_size - 1) / warp_size;
  do {
    has_progressed = false;
    for (int turn = 0; turn < warps; ++turn) {
      const int first = in_turn(turn, warps) * warp_size;
      run_warp(threads + first, std::min(warp_size, thread_count - first));
    }
  } while (release_pollers() || release_barrier());
}

void run_blocks(long long first, long long end) {
  const dim3 grid = registers.grid_size = launch->grid;
  registers.block_size = launch->block;
  const long long plane = 1LL * grid.x * grid.y;
  if (first == 0) {
    ++hybrid_findings.launches;
    races.start_launch(launch->library->warp_size, host_call ? host_call->work : StreamWork{});
    shared_memory.start_launch(*launch);
  }
  for (long long turn = first; turn < end; ++turn) {
    if (hybrid_findings.steps > hybrid_conditions.most_steps) fail(Fault::kStopped, nullptr, "");
    const long long block = in_turn(turn, plane * grid.z);
    registers.block = {unsigned(block % grid.x), unsigned(block % plane / grid.x), unsigned(block / plane)};
    run_block();
  }
  if (!shared_memory.is_margin_intact())
    fail(Fault::kWrong, nullptr, "it wrote past its dynamic shared memory");
}

void give_way_if_polling(const void* address, std::size_t bytes, Use use, const void* code) {
  std::uint64_t value = 0;
  const bool is_again = address == running->polled && use != Use::kWrite;
  if (is_again) std::memcpy(&value, address, std::min(bytes, sizeof value));
  if (!is_again || value != running->polled_value) {
    running->polled = address, running->polled_value = value;
    polls = 0, patience = kShortPatience, has_progressed = true;
  } else if (++polls >= patience) {
    if (patience == kShortPatience) return suspend(Thread::kPolling);
    if (1LL * launch->grid.x * launch->grid.y * launch->grid.z == 1) {
      fail_at(address, Fault::kHangs, code, "it waits for ever for a change in");
    }
    fail(Fault::kNotEmulated, code, "a wait for another block");
  }
}

}  // namespace

void fail(Fault fault, const void* code, const char* format, ...) {
  Finding finding = finding_at(nullptr, fault, code);
  va_list values;
  va_start(values, format);
  std::vsnprintf(finding.text, sizeof finding.text, format, values);
  va_end(values);
  end_with(finding);
}

void fail_at(const void* address, Fault fault, const void* code, const char* text) {
  Finding finding = finding_at(address, fault, code);
  std::snprintf(finding.text, sizeof finding.text, "%s", text);
  end_with(finding);
}

void note_unset_read(const void* address, const void* code) {
  Finding& first = hybrid_findings.unset_read;
  if (first.fault == Fault::kNone) first = finding_at(address, Fault::kWrong, code);
}

void watch_copy(const void* to, const void* from, std::size_t bytes, const void* code,
                const std::function<void()>& make) {
  if (!hybrid_conditions.is_watched) return make();
  races.start_launch(host_call->library->warp_size, host_call->work), races.start_block(1);
  if (from) races.before_access(from, bytes, false, {offset_in_library(code), 0, Use::kRead});
  if (to) races.before_access(to, bytes, false, {offset_in_library(code), 0, Use::kWrite});
  make();
  races.finish_write();
}

void forget_streams() { races.forget_streams(); }

void forget_memory(const void* address, std::size_t bytes) {
  if (hybrid_conditions.is_watched) races.forget(address, bytes);
}

void fence() { races.note_fence(); }

Votes meet_block(bool vote, int line) {
  running->word = vote, running->barrier_line = line;
  suspend(Thread::kAtBlock);
  return votes;
}

LaneMask meet_warp(LaneMask mask, std::uint64_t word) {
  if (mask && !(mask >> registers.lane & 1)) {
    fail(Fault::kWrong, nullptr, "lane %d calls a shuffle or a vote with the mask %#llx, which leaves it out",
         registers.lane, (unsigned long long)mask);
  }
  running->mask = mask;
  running->word = word;
  suspend(Thread::kAtWarp);
  return running->mask;
}

void before_access(const void* address, std::size_t bytes, Use use, const void* code) {
  if (!running) {
    if (host_call && bytes) host_call->check(address, use, code, false);
    return;
  }
  if (running->fiber->stack.holds(address) || Span{(char*)&registers, sizeof registers}.holds(address))
    return;
  if (!bytes || address == &dynamic_shared) return;
  ++hybrid_findings.steps;
  if (std::uintptr_t(address) < kNullBytes) fail(Fault::kNullPointer, code, "it uses a null pointer");

  const SharedMemory::Place place = shared_memory.locate(address, bytes);
  if (place == SharedMemory::kOtherThreadLocal) return;
  if (place == SharedMemory::kOutside) {
    if (use != Use::kRead) fail_at(address, Fault::kWrong, code, "it writes outside");
    return note_unset_read(address, code);
  }
  const bool is_shared = place == SharedMemory::kInside;
  if (host_call && !is_shared) {
    host_call->check(address, use, code, true);
    // A vector may straddle the end of an allocation.
    if (bytes > 4) host_call->check((const char*)address + bytes - 1, use, code, true);
  }
  give_way_if_polling(address, bytes, use, code);
  if (!hybrid_conditions.is_watched) return;

  const bool looks_unset = is_shared && *(const unsigned char*)address == hybrid_conditions.unset_byte;
  if (looks_unset && use != Use::kWrite && !races.was_written_in_block(address))
    note_unset_read(address, code);
  races.before_access(address, bytes, is_shared, {offset_in_library(code), int(running - threads), use});
}

void after_malloc(const void* address, std::size_t bytes) {
  if (!running) return;
  races.finish_write();
  races.forget(address, bytes);
  // The device's heap is the host's here, so from now on no pointer is checked.
  if (host_call) host_call->check = [](const void*, Use, const void*, bool) {};
}

void after_misalignment(const void* address, const void* code) {
  // No load of a GPU is wider than 16 bytes.
  if (running && std::uintptr_t(address) % 16)
    fail_at(address, Fault::kWrong, code, "it uses a misaligned address in");
}

void fail_assertion(const char* condition, const void* code) {
  if (launch || host_call) fail(Fault::kWrong, code, "its assertion `%s` fails", condition);
  std::fprintf(stderr, "The assertion `%s` fails.\n", condition);
  std::abort();
}

extern "C" bool hybrid_run_blocks(const Launch* request, long long first, long long end) {
  launch = request;
  const bool has_failed = _setjmp(end_of_launch);
  has_failed ? drop_unfinished_fibers() : run_blocks(first, end);
  hybrid_findings.is_watch_full |= races.is_full();
  launch = nullptr, running = nullptr;
  return !has_failed;
}

}  // namespace hybrid_emulator
