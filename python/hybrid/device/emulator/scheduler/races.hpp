// What orders two threads of a launch, and which collisions between them are faults. A fiber runs
// undisturbed, so an update is never really lost here: only the watch can see a missing atomic.
#pragma once

#include <algorithm>
#include <vector>

#include "findings.hpp"
#include "launches.hpp"
#include "watch.hpp"

namespace hybrid_emulator {

class Races {
 public:
  struct Race {
    const void* address;
    Access access, earlier;
    bool is_across_blocks, is_across_streams;
    // A flag may be read while it is raised, and a counter while it grows. Only the results can tell.
    bool is_doubtful;
  };

  explicit Races(void (*report)(const Race&)) : report_(report) {}

  bool is_full() const { return watch_.is_full(); }

  // Each event that orders accesses takes a tick.
  void start_launch(int warp_size, StreamWork work) {
    if (watch_.is_full() || tick_ > 1u << 31) *this = Races(report_);
    warp_size_ = warp_size;
    pending_.address = nullptr;
    launch_start_ = fence_ = ++tick_;
    launches_.start(tick_, work);
  }

  void forget_streams() { launches_ = {}; }

  void start_block(int threads) {
    block_start_ = barrier_ = ++tick_;
    acquired_.assign(threads, launch_start_);
  }

  void note_barrier() {
    barrier_ = ++tick_;
    share_acquired(0, acquired_.size());
  }

  void note_warp_meeting(int warp) {
    warp_meetings_[warp] = ++tick_;
    share_acquired(warp * warp_size_, std::min<int>((warp + 1) * warp_size_, acquired_.size()));
  }

  // Locks and "last block" schemes are built on fences. What precedes any fence is trusted to be visible to
  // a thread that then uses an atomic or sees a flag.
  void note_fence() {
    finish_write();
    fence_ = ++tick_;
  }

  void before_access(const void* address, std::size_t bytes, bool is_shared, Access access) {
    const Touching touching = {address, bytes, is_shared, access};
    if (access.use == Use::kRead) return touch(touching, nullptr);
    finish_write();
    if (access.use != Use::kWrite) acquired_[access.thread] = fence_;
    pending_ = touching;
    replaced_.assign((const unsigned char*)address, (const unsigned char*)address + bytes);
  }

  // A write's value is known only afterwards. Requires: no other thread has run since.
  void finish_write() {
    const Touching write = pending_;
    pending_.address = nullptr;
    if (write.address) touch(write, replaced_.data());
  }

  bool was_written_in_block(const void* address) {
    return watch_.time_of_last_write(address) >= block_start_ || pending_.address == address;
  }

  void forget(const void* address, std::size_t bytes) { watch_.forget(address, bytes); }

 private:
  using Touch = hybrid_watch::Touch;
  using Watch = hybrid_watch::Watch;

  struct Touching {
    const void* address;
    std::size_t bytes;
    bool is_shared;
    Access access;
  };

  void touch(const Touching& now, const unsigned char* replaced) {
    const Access& access = now.access;
    const bool is_flag = replaced && is_small_integer(replaced, now.bytes) &&
                         is_small_integer(now.address, now.bytes) &&
                         (!now.is_shared || was_written_in_block(now.address));
    const Touch touch = {tick_, unsigned(access.thread), unsigned(access.code), unsigned(access.use),
                         is_flag};
    const auto how = access.use == Use::kRead    ? Watch::kRead
                     : access.use == Use::kWrite ? Watch::kWrite
                                                 : Watch::kAtomic;
    watch_.touch(
        now.address, now.bytes, how, replaced, touch,
        [&](const Touch& earlier) { return is_ordered(earlier, now.is_shared, access.thread); },
        [&](const Touch& earlier, const Touch& later) { judge(now, earlier, later); });
  }

  bool is_ordered(const Touch& earlier, bool is_shared, int thread) const {
    if (earlier.time < launch_start_) return is_shared || !launches_.is_beside(earlier.time);
    if (earlier.time < acquired_[thread]) return true;
    // Each block has shared memory of its own.
    if (earlier.time < block_start_) return is_shared;
    if (earlier.time < barrier_ || earlier.actor == thread) return true;
    const int warp = thread / warp_size_;
    return earlier.actor / warp_size_ == warp && earlier.time < warp_meetings_[warp];
  }

  void judge(const Touching& now, const Touch& earlier, const Touch& later) {
    const Use first = Use(earlier.kind), second = Use(later.kind);
    const auto has = [&](Use use) { return first == use || second == use; };
    const bool is_doubtful =
        has(Use::kAtomic) || has(Use::kAtomicSum) || (has(Use::kRead) && (earlier.mark || later.mark));
    if (is_doubtful && second == Use::kRead) acquired_[later.actor] = fence_;
    // A loop round atomicCAS starts with a plain read, and so does a test before atomicMax.
    if (has(Use::kRead) && has(Use::kAtomic)) return;
    const Access other = {earlier.place, int(earlier.actor), first};
    report_({now.address, now.access, other, earlier.time < block_start_, earlier.time < launch_start_,
             is_doubtful});
  }

  static bool is_small_integer(const void* address, std::size_t bytes) {
    if (bytes != 4 && bytes != 8) return bytes < 4;
    std::int32_t narrow;
    std::int64_t wide;
    std::memcpy(bytes == 4 ? (void*)&narrow : &wide, address, bytes);
    if (bytes == 4) wide = narrow;
    return wide == std::int16_t(wide);
  }

  void share_acquired(int first, int end) {
    if (fence_ == launch_start_) return;
    const auto from = acquired_.begin() + first, to = acquired_.begin() + end;
    std::fill(from, to, *std::max_element(from, to));
  }

  void (*report_)(const Race&);
  Watch watch_;
  Launches launches_;
  int warp_size_ = 32;
  std::uint32_t tick_ = 0, launch_start_ = 0, fence_ = 0, block_start_ = 0, barrier_ = 0;
  std::uint32_t warp_meetings_[32] = {};
  // For each thread of the block, the tick before which it follows every access.
  std::vector<std::uint32_t> acquired_;
  Touching pending_ = {};
  std::vector<unsigned char> replaced_;
};

}  // namespace hybrid_emulator
