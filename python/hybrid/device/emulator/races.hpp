// Finds two threads that write different values to one place with nothing to order them. That is what a
// missing atomic looks like here: a fiber runs undisturbed, so its update is never really lost.
#pragma once

#include <cstdint>
#include <cstring>
#include <unordered_map>
#include <vector>

namespace hybrid_emulator {

// Each event that orders writes takes a tick. A write from before it cannot race with one that follows.
class RaceWatch {
 public:
  bool has_seen_race() const { return seen_race_; }

  void start_launch() { *this = RaceWatch(); }
  void start_block() { block_start_ = barrier_ = ++tick_; }
  void note_barrier() { barrier_ = ++tick_; }
  void note_warp_meeting(int warp) { warp_meetings_[warp] = ++tick_; }
  // Locks and "last block" schemes are built on fences. Any fence is trusted to order all before it.
  void note_fence() { fence_ = ++tick_; }

  void before_write(const void* address, int bytes, bool is_shared, int thread, int warp_size) {
    finish_write();
    Write& last = last_write_to(reinterpret_cast<std::uintptr_t>(address));
    if (!is_ordered(last, is_shared, thread, warp_size)) {
      contested_ = address;
      std::memcpy(old_value_, address, contested_bytes_ = bytes);
    }
    last = {tick_, thread};
  }

  // A write's value is known only afterwards. Threads that all set a flag to 1 do no harm.
  void finish_write() {
    seen_race_ |= contested_ && std::memcmp(old_value_, contested_, contested_bytes_) != 0;
    contested_ = nullptr;
  }

 private:
  struct Write {
    std::uint32_t tick;
    int thread;
  };
  static constexpr std::uintptr_t kPageBytes = 4096, kWordBytes = 4;

  bool is_ordered(Write last, bool is_shared, int thread, int warp_size) const {
    if (last.tick < fence_) return true;
    if (last.tick < block_start_) return is_shared;
    if (last.tick < barrier_ || last.thread == thread) return true;
    return last.thread / warp_size == thread / warp_size && last.tick < warp_meetings_[thread / warp_size];
  }

  Write& last_write_to(std::uintptr_t address) {
    std::vector<Write>& page = pages_[address / kPageBytes];
    page.resize(kPageBytes / kWordBytes);
    return page[address % kPageBytes / kWordBytes];
  }

  std::unordered_map<std::uintptr_t, std::vector<Write>> pages_;
  std::uint32_t tick_ = 1, fence_ = 1, block_start_ = 0, barrier_ = 0, warp_meetings_[32] = {};
  const void* contested_ = nullptr;
  int contested_bytes_ = 0;
  unsigned char old_value_[16];
  bool seen_race_ = false;
};

}  // namespace hybrid_emulator
