// Finds a race in the code that every gang, team or thread of a region repeats. It runs once here, and calls
// that were put into a copy of the source tell where it begins and ends, and which parts are shared out.
#pragma once

#include <deque>
#include <optional>

#include "../scheduler/watch.hpp"
#include "findings.hpp"
#include "owner.hpp"

namespace hybrid_offload {

class Repeats {
 public:
  // Who runs a stretch of code: all, each its part of a loop, the first thread, or any one.
  enum Share { kAll, kLoop, kMaster, kOther };

  bool saw_part_only = false;

  bool is_idle() const { return !depth_; }
  bool is_repeating() const { return depth_ && !levels_[depth_ - 1].open_shares; }

  // Whether each gang, team or thread has so far done just what the others did.
  bool are_all_alike() const { return depth_ && levels_[depth_ - 1].are_alike; }

  void begin(Region region) {
    if (levels_.size() == depth_) levels_.emplace_back();
    Level& level = levels_[depth_++];
    level.region = region, level.open_shares = 0, ++level.epoch;
    level.are_alike = true, level.has_drawn_ticket = false;
  }

  void end(Region region) { depth_ -= is_in(region); }

  // Round a construct whose work is done once.
  void begin_share(Share share, Place place) {
    if (!depth_) return;
    Level& level = levels_[depth_ - 1];
    if (!level.open_shares++) level.construct = place << 2 | share;
    level.are_alike = false;
  }
  void end_share() {
    if (depth_) --levels_[depth_ - 1].open_shares;
  }

  void barrier(Region region) {
    if (is_in(region)) ++levels_[depth_ - 1].epoch;
  }

  void forget(Address start, std::size_t bytes) {
    for (std::size_t depth = 0; depth < depth_; ++depth) levels_[depth].watch.forget((void*)start, bytes);
  }

  void touch(Address at, std::size_t bytes, Watch::How how, const unsigned char* replaced, Place place,
             Owner owner, Findings& findings) {
    for (std::size_t depth = 0; depth < depth_; ++depth) {
      Level& level = levels_[depth];
      if (owner.is_threads_own) level.are_alike = false;
      if (!is_shared(level, at, owner)) continue;
      if (++steps_ > kMostSteps || level.watch.is_full()) return void(saw_part_only = true);
      const std::uint32_t actor = level.open_shares ? level.construct : kAll;
      const bool is_counter = is_small(at, bytes) && (!replaced || is_small(Address(replaced), bytes));
      if (actor == kAll && how == Watch::kAtomic && replaced && std::memcmp(replaced, (void*)at, bytes)) {
        // Threads may deal out the work themselves, by an atomic counter.
        if (is_counter) level.has_drawn_ticket = true, level.are_alike = false;
        if (level.are_alike) findings.add({kRepeatedAtomic, std::int64_t(at), place, place});
      }
      const Touch now = {level.epoch, actor, place, unsigned(how), is_counter};
      const auto is_ordered = [&](const Touch& earlier) {
        return earlier.time < level.epoch || (actor != kAll && earlier.actor == actor) ||
               (actor % 4 == kMaster && earlier.actor % 4 == kMaster);
      };
      const auto collide = [&](const Touch& earlier, const Touch&) {
        if (const auto kind = kind_of(level, earlier, now)) {
          const bool is_all = *kind != kNoBarrier && earlier.actor == kAll && actor != kAll;
          const bool writes = how != Watch::kRead;
          const Place used = is_all || (*kind == kNoBarrier && writes) ? Place(earlier.place) : place;
          findings.add({*kind, std::int64_t(at), used, writes ? place : Place(earlier.place)});
        }
      };
      level.watch.touch((void*)at, bytes, how, replaced, now, is_ordered, collide);
    }
  }

 private:
  using Touch = hybrid_watch::Touch;

  static constexpr std::size_t kMostSteps = 40'000'000;

  struct Level {
    Region region;
    int open_shares;
    // The place of the open one, and its Share in the last two bits.
    std::uint32_t construct, epoch;
    bool are_alike, has_drawn_ticket;
    Watch watch;
  };

  bool is_in(Region region) const { return depth_ && levels_[depth_ - 1].region.number == region.number; }

  // A touch is marked if it is of a counter or a flag.
  static std::optional<Kind> kind_of(const Level& level, const Touch& earlier, const Touch& now) {
    const auto has = [&](Watch::How how) { return earlier.kind == how || now.kind == how; };
    if (has(Watch::kRead) && has(Watch::kAtomic)) {
      // A test before a critical section is a common idiom. To use a sum before its barrier is not.
      const bool is_sum = earlier.kind == Watch::kAtomic && !earlier.mark && earlier.actor != now.actor;
      return is_sum ? kNoBarrier : kPeek;
    }
    // Two loops are for the watch on the loops, which knows their iterations.
    if (earlier.actor % 4 == kLoop && now.actor % 4 == kLoop) return {};
    if (earlier.actor != kAll && now.actor != kAll) return kNoBarrier;
    // Each has then written the same value itself.
    const bool follows_own = earlier.actor == kAll && earlier.kind == Watch::kWrite;
    if (follows_own && (now.kind == Watch::kRead || (now.actor == kAll && now.kind == Watch::kWrite)))
      return {};
    return level.has_drawn_ticket ? kRaceUnlessByThread : kRepeated;
  }

  static bool is_small(Address at, std::size_t bytes) {
    std::int64_t value = 0;
    std::memcpy(&value, (void*)at, std::min(bytes, sizeof value));
    return bytes <= sizeof value && value >> 20 == 0;
  }

  // What libgfortran allocates has no known owner, and may be a private result.
  static bool is_shared(const Level& level, Address at, Owner owner) {
    if (owner.is_threads_own) return false;
    return owner.is_known ? owner.region < level.region.number : at >= level.region.frame;
  }

  std::deque<Level> levels_;
  std::size_t depth_ = 0, steps_ = 0;
};

}  // namespace hybrid_offload
