// Finds a race in the code that every gang, team or thread of a region repeats. It runs once here, and calls
// that were put into a copy of the source tell where it begins and ends, and which parts are shared out.
#pragma once

#include <deque>

#include "../scheduler/watch.hpp"
#include "findings.hpp"
#include "owner.hpp"

namespace hybrid_offload {

class Repeats {
 public:
  bool saw_part_only = false;

  bool is_idle() const { return !depth_; }
  bool is_repeating() const { return depth_ && !levels_[depth_ - 1].open_shares; }

  // Whether each gang, team or thread has so far done just what the others did.
  bool are_all_alike() const {
    return depth_ && !levels_[depth_ - 1].has_shared_out && !levels_[depth_ - 1].has_drawn_ticket;
  }

  void begin(Region region) {
    if (levels_.size() == depth_) levels_.emplace_back();
    Level& level = levels_[depth_++];
    level.region = region, level.open_shares = 0, ++level.epoch;
    level.has_shared_out = level.has_drawn_ticket = false;
  }

  void end(Region region) { depth_ -= is_in(region); }

  // Round a construct whose work is done once.
  void begin_share() {
    if (depth_) ++levels_[depth_ - 1].open_shares, levels_[depth_ - 1].has_shared_out = true;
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
      if (!is_shared(level, at, owner)) continue;
      if (++steps_ > kMostSteps || level.watch.is_full()) return void(saw_part_only = true);
      const bool is_repeated = !level.open_shares;
      level.has_drawn_ticket |= is_repeated && how == Watch::kAtomic && is_ticket(at, bytes, replaced);
      // What is shared out is for the watch on the loops.
      const auto is_ordered = [&](const Touch& earlier) {
        return earlier.time < level.epoch || !(earlier.actor || is_repeated);
      };
      const auto collide = [&](const Touch& earlier, const Touch&) {
        const bool reads = earlier.kind == Watch::kRead || how == Watch::kRead;
        const bool is_peek = reads && (earlier.kind == Watch::kAtomic || how == Watch::kAtomic);
        // Each has then written the same value itself.
        const bool is_own = earlier.actor && earlier.kind == Watch::kWrite &&
                            (how == Watch::kRead || (is_repeated && how == Watch::kWrite));
        if (is_peek || is_own) return;
        findings.add({level.has_drawn_ticket ? kRaceUnlessByThread : kRepeated, std::int64_t(at),
                      is_repeated ? place : Place(earlier.place),
                      how == Watch::kRead ? Place(earlier.place) : place});
      };
      level.watch.touch((void*)at, bytes, how, replaced, {level.epoch, is_repeated, place, unsigned(how)},
                        is_ordered, collide);
    }
  }

 private:
  using Touch = hybrid_watch::Touch;

  static constexpr std::size_t kMostSteps = 40'000'000;

  struct Level {
    Region region;
    int open_shares;
    bool has_shared_out, has_drawn_ticket;
    std::uint32_t epoch;
    Watch watch;
  };

  bool is_in(Region region) const { return depth_ && levels_[depth_ - 1].region.number == region.number; }

  // Threads may deal out the work themselves, by an atomic counter.
  static bool is_ticket(Address at, std::size_t bytes, const unsigned char* replaced) {
    std::int32_t before, after;
    if (!replaced || (bytes != 4 && bytes != 8)) return false;
    std::memcpy(&before, replaced, sizeof before), std::memcpy(&after, (void*)at, sizeof after);
    return before != after && before >> 20 == 0 && after >> 20 == 0;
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
