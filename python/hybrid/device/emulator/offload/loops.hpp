// Finds two iterations of a parallel loop that collide. They run in turn on one thread, and calls that were
// put into a copy of the source tell where each begins and which variables are the loop's own.
#pragma once

#include <cstring>
#include <deque>
#include <vector>

#include "../scheduler/watch.hpp"
#include "findings.hpp"
#include "owner.hpp"

namespace hybrid_offload {

using hybrid_watch::Touch;

// parallel_loops.py has the same two lists.
enum Role { kShared, kPrivate, kFirstprivate, kExempt, kAsItLies };
enum LoopFlag { kHasNoBarrier = 1, kMayAccumulate = 2, kIsConcurrent = 4, kOutlastsThreads = 8 };

class Loops {
 public:
  bool saw_part_only = false, resets_firstprivate = false;

  bool is_idle() const { return !depth_; }
  Region region() const { return regions_.empty() ? Region{} : Region(regions_.back()); }

  bool is_in_region(std::size_t number) const {
    return std::any_of(regions_.begin(), regions_.end(), [&](Region each) { return each.number == number; });
  }

  void enter_region(Address frame) { regions_.push_back({{frame, ++region_count_}, depth_}); }

  void leave_region() {
    const std::size_t depth = regions_.back().depth;
    // The threads of a team wait for each other, but not for the other teams.
    const bool stays_open = depth_ > depth && levels_[depth].flags & kOutlastsThreads;
    depth_ = depth;
    barrier();
    if (stays_open) levels_[depth].is_open = true;
    regions_.pop_back();
  }

  void barrier() {
    for (std::size_t depth = depth_; depth < levels_.size(); ++depth) levels_[depth].is_open = false;
  }

  // Returns whether it is the first.
  bool begin_iteration(const Iteration& iteration, int flags, Address stack_bottom, Address frame) {
    if (!find(iteration.loop)) begin_loop(iteration.loop, flags, stack_bottom, frame);
    Level& level = levels_[depth_ - 1];
    ++level.ordinal;
    for (const Variable& each : level.variables) {
      if (resets_firstprivate && each.role == kFirstprivate) {
        std::memcpy((void*)each.start, each.first_value.data(), each.bytes);
      }
    }
    level.is_watched = steps_[level.loop] < kMostSteps && !level.watch.is_full();
    saw_part_only |= !level.is_watched;
    if (level.is_watched) level.history.push_back(iteration), ++steps_[level.loop];
    return level.ordinal == 1;
  }

  void name_variable(Role role, Address start, std::size_t bytes) {
    Level& level = levels_[depth_ - 1];
    if (role == kAsItLies) return;
    const char* value = (const char*)start;
    level.variables.push_back({role, start, bytes, {value, value + bytes * (role == kFirstprivate)}});
  }

  void end_loop(int loop) {
    if (!find(loop)) return;
    Level& level = levels_[--depth_];
    level.is_open = level.flags & kHasNoBarrier && !regions_.empty();
  }

  void forget(Address start, std::size_t bytes) {
    for (std::size_t depth = 0; depth < depth_; ++depth) levels_[depth].watch.forget((void*)start, bytes);
  }

  void touch(Address at, std::size_t bytes, Watch::How how, const unsigned char* replaced, Place place,
             Owner owner, Findings& findings) {
    for (std::size_t depth = 0; depth < depth_; ++depth) {
      Level& level = levels_[depth];
      if (!level.is_watched) continue;
      ++steps_[level.loop];
      const Role role = role_of(level, at, bytes, owner);
      if (role == kExempt || (role != kShared && level.flags & kMayAccumulate)) continue;
      // DO CONCURRENT lets each iteration set a variable before it uses it, but leaves it undefined.
      const bool may_reuse = role != kShared || (level.flags & kIsConcurrent && !owner.is_output);
      const std::uint32_t now = level.history.size();
      if (may_reuse && how == Watch::kRead && level.watch.time_of_last_write((void*)at) == now) continue;

      // Loops with no barrier between them give the same iteration to the same thread.
      const auto is_ordered = [&](const Touch& earlier) {
        return earlier.time < (role == kShared ? level.epoch : level.start) || earlier.actor == level.ordinal;
      };
      const auto collide = [&](const Touch& earlier, const Touch&) {
        const bool reads = earlier.kind == Watch::kRead || how == Watch::kRead;
        // A test before a critical section or an atomic maximum is a common idiom.
        const bool is_peek = reads && (earlier.kind == Watch::kAtomic || how == Watch::kAtomic);
        if ((may_reuse && !reads) || (role != kShared && (is_peek || how != Watch::kRead))) return;
        const Kind race = is_peek ? kPeek : earlier.time < level.start ? kMissingBarrier : kRace;
        const Kind kind = role == kShared ? race : role == kPrivate ? kCarried : kCarriedInFirstprivate;
        const bool writes = how != Watch::kRead;
        findings.add({kind, std::int64_t(at), writes ? Place(earlier.place) : place,
                      writes ? place : Place(earlier.place), level.history[earlier.time - 1],
                      level.history.back()});
      };
      level.watch.touch((void*)at, bytes, how, replaced, {now, level.ordinal, place, unsigned(how)},
                        is_ordered, collide);
    }
  }

 private:
  // For each loop of the source: about a second's work.
  static constexpr std::size_t kMostSteps = 20'000'000;

  struct Variable {
    Role role;
    Address start;
    std::size_t bytes;
    std::vector<char> first_value;
  };
  struct OpenRegion : Region {
    std::size_t depth;
  };
  // One depth of nesting. Its time counts iterations, and is an index into its history.
  struct Level {
    int loop, flags;
    Address stack_bottom, stack_top;
    std::size_t region;
    std::uint32_t ordinal, start, epoch;
    bool is_open, is_watched;
    std::vector<Variable> variables;
    std::vector<Iteration> history;
    Watch watch;
  };

  // Also ends the loops inside it.
  bool find(int loop) {
    for (std::size_t depth = depth_; depth > (regions_.empty() ? 0 : regions_.back().depth); --depth) {
      if (levels_[depth - 1].loop == loop) return depth_ = depth, true;
    }
    return false;
  }

  void begin_loop(int loop, int flags, Address stack_bottom, Address frame) {
    if (levels_.size() == depth_) levels_.emplace_back();
    if (steps_.size() <= std::size_t(loop)) steps_.resize(loop + 1);
    Level& level = levels_[depth_++];
    if (level.watch.is_full()) level = {};
    level.loop = loop, level.flags = flags, level.ordinal = 0, level.variables.clear();
    level.start = level.history.size() + 1;
    if (!level.is_open) level.epoch = level.start;
    level.is_open = false;
    const bool is_in_region = !regions_.empty() && !(flags & kIsConcurrent);
    level.stack_bottom = stack_bottom;
    level.stack_top = is_in_region ? regions_.back().frame : frame;
    level.region = is_in_region ? region().number : SIZE_MAX;
  }

  static Role role_of(const Level& level, Address at, std::size_t bytes, Owner owner) {
    // The frames of the routines that the loop calls.
    if (at < level.stack_bottom && at >= Address(__builtin_frame_address(0))) return kExempt;
    if (owner.is_threads_own && level.region != SIZE_MAX) return kExempt;
    for (const Variable& each : level.variables) {
      if (at - each.start < each.bytes) return each.role;
    }
    // A larger access is the copy of a descriptor or an object, with parts that were never set.
    if (at >= level.stack_bottom && at < level.stack_top) return bytes > 16 ? kExempt : kPrivate;
    return owner.region >= level.region ? kPrivate : kShared;
  }

  std::deque<Level> levels_;
  std::vector<OpenRegion> regions_;
  std::vector<std::size_t> steps_;
  std::size_t depth_ = 0, region_count_ = 0;
};

}  // namespace hybrid_offload
