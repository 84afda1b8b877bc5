// A device for OpenACC and OpenMP: its mappings, its copies, and the check of each use of memory.
#pragma once

#include <cstdlib>

#include "clauses.hpp"
#include "descriptor.hpp"
#include "ledger.hpp"
#include "loops.hpp"
#include "memory.hpp"
#include "queues.hpp"
#include "reductions.hpp"
#include "repeats.hpp"

namespace hybrid_offload {

// runtime.py has the same two structs.
struct Conditions {
  // The port's way to end its call with a message, and the address at which it is loaded.
  void (*fail)(const char*, ...);
  Address base;
  std::int64_t is_watched, shares_memory, resets_firstprivate, unset_byte, most_steps = INT64_MAX,
                                                                           split_loop = -1;
};
struct Observations {
  std::int64_t steps, launches, bytes_in, bytes_out, saw_part_only, finding_count;
  const Finding* findings;
};

class Device {
 public:
  Conditions conditions = {};
  Observations seen = {};
  Findings findings;
  Loops loops;
  Repeats repeats;
  Reductions reductions;
  Queues queues;
  Statics statics;
  // How many critical sections are open.
  int locks = 0;

  bool is_in_region() const { return is_in_region_; }
  bool is_present(Address start, std::size_t bytes) { return blocks_.overlapping(start, bytes); }
  Place place_of(void* code) const { return Address(code) - conditions.base; }

  // Returns the clauses that hold a block.
  std::vector<Clause> map(const std::vector<Clause>& clauses, int Block::* count, Place place) {
    std::vector<Clause> holding;
    std::set<Block*> made;
    for (const Clause& each : clauses) {
      if (!each.is_data()) continue;
      Block* block = blocks_.overlapping(each.start, each.bytes);
      if (!block && each.kind == Clause::kNoCreate) continue;
      if (!block && each.kind == Clause::kPresent) stop(kNotPresent, each.start, place);
      if (!block) block = &create(each.start, each.bytes);
      if (block->is_free()) made.insert(block);
      ++(block->*count), holding.push_back(each);
      if (each.copies_in() && (made.count(block) || each.is_always())) copy_in(each.start, each.bytes, place);
    }
    // A pointer or a descriptor that lies in no block is left where the region can see it.
    for (const Clause& each : clauses) {
      Block* block =
          each.attaches() || each.kind == Clause::kDescriptor ? blocks_.overlapping(each.start) : 0;
      if (!block) continue;
      copy_in(each.start, each.attaches() ? sizeof(void*) : each.bytes, place, false);
      block->attached.insert(each.start);
    }
    return holding;
  }

  // OpenMP has one count for both ways of holding a block, and OpenACC has two.
  void unmap(const std::vector<Clause>& clauses, int Block::* count, Place place) {
    std::vector<Clause> held;
    for (const Clause& each : clauses) {
      const bool lets_go = each.is_data() || each.kind == Clause::kDelete || each.kind == Clause::kRelease;
      Block* block = lets_go ? blocks_.overlapping(each.start, std::max<std::size_t>(each.bytes, 1)) : 0;
      if (!block) continue;
      const bool is_final = count == &Block::dynamic && each.kind == (Clause::kForce | 2);
      block->*count = is_final || each.kind == Clause::kDelete ? 0 : std::max(block->*count - 1, 0);
      held.push_back(each);
    }
    for (const Clause& each : held) {
      const bool is_last = blocks_.overlapping(each.start, each.bytes + !each.bytes)->is_free();
      if (each.copies_out() && (is_last || each.is_always())) copy_out(each.start, each.bytes, place);
    }
    for (const Clause& each : held) {
      Block* block = blocks_.overlapping(each.start, each.bytes + !each.bytes);
      if (block && block->is_free()) erase(*block);
    }
  }

  void update(const std::vector<Clause>& clauses, Place place) {
    for (const Clause& each : clauses) {
      if (!each.is_data()) continue;
      if (is_present(each.start, each.bytes)) {
        each.copies_in() ? copy_in(each.start, each.bytes, place) : copy_out(each.start, each.bytes, place);
      } else if (each.kind & Clause::kForce) {
        stop(kNotPresent, each.start, place);
      }
    }
  }

  void run_region(void (*body)(void*), void** arguments) {
    ++seen.launches;
    change_places();
    as_one_thread(body, arguments);
    change_places();
  }

  __attribute__((noinline)) void as_one_thread(void (*body)(void*), void* arguments) {
    settle();
    loops.enter_region(Address(__builtin_frame_address(0)));
    body(arguments);
    settle();
    repeats.end(loops.region());
    loops.leave_region();
  }

  // A variable that the device has for the life of the program, with the value that it was compiled with.
  void declare(Address start, std::size_t bytes, bool is_allocatable) {
    if (is_allocatable) return allocatables_.push_back(start);
    create(start, bytes).structured = kForEver;
    copy_in(start, bytes, 0, false);
  }

  // Before each directive. A local variable that was never unmapped may lie where our own frames now do.
  void drop_dead_locals(Address frame) {
    while (Block* block = blocks_.overlapping(frame - (1 << 20), 1 << 20)) erase(*block);
  }

  // A declared allocatable is allocated on the device when it is on the host.
  void follow_allocations() {
    for (Address address : allocatables_) {
      const Descriptor& array = *(Descriptor*)address;
      if (array.data && array.bytes() && !is_present(array.data, 1)) {
        create(array.data, array.bytes()).structured = kForEver;
      }
    }
  }

  // Memory that is known to be the host's: the arrays of the call, and all that the port allocates.
  void hold(Address start, std::size_t bytes, bool is_output, bool is_for_one_call) {
    if (!bytes) return;
    while (Held* old = held_.overlapping(start, bytes)) {
      const Address end = std::max(start + bytes, old->start + old->bytes);
      start = std::min(start, old->start), bytes = end - start, is_output |= old->owner.is_output;
      held_.erase(Address(old->start));
    }
    const Owner owner = {loops.region().number, is_output, true, repeats.is_repeating()};
    held_[start] = {start, bytes, owner, is_in_region_, is_for_one_call};
  }

  void release(Address start) {
    const auto found = held_.find(start);
    if (found == held_.end()) return;
    settle();
    const std::size_t bytes = found->second.bytes;
    held_.erase(found);
    while (Block* block = is_in_region_ ? nullptr : blocks_.overlapping(start, bytes)) erase(*block);
    if (!conditions.is_watched) return;
    loops.forget(start, bytes), repeats.forget(start, bytes);
    if (!queues.is_idle()) queues.on_host.forget((void*)start, bytes);
    if (!queues.is_idle()) queues.on_device.forget((void*)start, bytes);
    ledger_.forget(start, bytes);
  }

  // After a call, which may have failed inside a region.
  void finish() {
    if (is_in_region_) change_places();
    pending_.bytes = 0;
    queues = {};
    for (auto next = held_.begin(); next != held_.end();) {
      const auto [start, each] = *next++;
      if (each.is_for_one_call) held_.erase(start);
      if (each.owner.is_output && conditions.is_watched) check_copies(start, each.bytes, false, 0);
    }
  }

  // Called before the port reads or writes.
  void access(Address at, std::size_t bytes, Watch::How how, bool writes, Place place) {
    if (++seen.steps > conditions.most_steps) conditions.fail("is too large to emulate");
    if (is_in_region_ && !conditions.shares_memory) check_reach(at, bytes, writes, place);
    if (!conditions.is_watched) return;
    // The copy of an object tells of its write, then of its read, and only then is made.
    const bool overlaps = at < pending_.at + pending_.bytes && pending_.at < at + bytes;
    if (writes || overlaps || std::memcmp((void*)pending_.at, replaced_.data(), pending_.bytes)) settle();
    if (locks) how = Watch::kAtomic;
    writes ? record_write(at, bytes, place) : check_copies(at, bytes, is_in_region_, place);
    if (loops.is_idle() && repeats.is_idle() && queues.is_idle()) return;
    if (!writes) return tell({at, bytes, how, place}, nullptr);
    pending_ = {at, bytes, how, place};
    replaced_.assign((unsigned char*)at, (unsigned char*)at + bytes);
  }

  // gfortran 12 updates a real by a load and then an exchange, and tells only of the load.
  void load_atomically(Address at, std::size_t bytes, Place place) {
    access(at, bytes, Watch::kAtomic, false, place);
    if (!conditions.is_watched) return;
    settle();
    pending_ = {at, bytes, Watch::kAtomic, place, true};
    replaced_.assign((unsigned char*)at, (unsigned char*)at + bytes);
  }

  // The watches are told of a write once it is made, and can see whether it changed anything.
  void settle() {
    if (!pending_.bytes) return;
    const bool is_made =
        !pending_.may_only_read || std::memcmp((void*)pending_.at, replaced_.data(), pending_.bytes);
    if (is_made && pending_.may_only_read) record_write(pending_.at, pending_.bytes, pending_.place);
    if (is_made) tell(pending_, replaced_.data());
    pending_.bytes = 0;
  }

 private:
  static constexpr int kForEver = 1 << 30;

  struct Held {
    Address start;
    std::size_t bytes;
    Owner owner;
    bool is_on_device, is_for_one_call;
  };
  struct Access {
    Address at;
    std::size_t bytes;
    Watch::How how;
    Place place;
    bool may_only_read;
  };

  void stop(Kind kind, Address at, Place place) {
    findings.all.insert(findings.all.begin(), {kind, std::int64_t(at), place, ledger_.last_write(at)});
    conditions.fail("was stopped by the emulated device");
  }

  Owner owner_of(Address at) {
    Owner owner = statics.owner_of(at);
    const Held* held = owner.is_threads_own ? nullptr : held_.overlapping(at);
    if (!held) return owner;
    owner = held->owner;
    owner.is_threads_own = owner.is_threads_own && !loops.is_in_region(owner.region);
    return owner;
  }

  void tell(const Access& each, const unsigned char* replaced) {
    if (!loops.is_idle() || !repeats.is_idle()) {
      const Owner owner = owner_of(each.at);
      loops.touch(each.at, each.bytes, each.how, replaced, each.place, owner, findings);
      repeats.touch(each.at, each.bytes, each.how, replaced, each.place, owner, findings);
    }
    const bool is_atomic_on_device = is_in_region_ && each.how == Watch::kAtomic;
    if (!queues.is_idle() && !is_atomic_on_device && (!is_in_region_ || is_present(each.at, 1))) {
      queues.touch(is_in_region_, each.at, each.bytes, replaced, each.place, findings);
    }
  }

  void check_reach(Address at, std::size_t bytes, bool writes, Place place) {
    Block* block = blocks_.overlapping(at);
    if (!block) {
      const Held* held = held_.overlapping(at);
      if (held && !held->is_on_device) stop(kHostMemory, at, place);
      return;
    }
    if (block->unattached_pointer_to_it) stop(kNotAttached, at, place);
    if (writes || bytes != sizeof(void*) || at + bytes > block->start + block->bytes) return;
    // No number is likely to equal an address at which the host holds an array.
    const Address value = *(Address*)at;
    const auto target = value >> 48 ? blocks_.end() : blocks_.find(value);
    if (target != blocks_.end() && &target->second != block && !block->attached.count(at) &&
        held_.overlapping(value)) {
      target->second.unattached_pointer_to_it = at;
    }
  }

  void record_write(Address at, std::size_t bytes, Place place) {
    const Ledger::State state = !is_present(at, bytes) ? Ledger::kAgreed
                                : is_in_region_        ? Ledger::kDeviceIsNewer
                                                       : Ledger::kHostIsNewer;
    ledger_.write(at, bytes, state, place);
  }

  void check_copies(Address start, std::size_t bytes, bool is_device, Place place) {
    ledger_.read(start, bytes, is_device, place, [&](Address at) { return is_present(at, 1); }, findings);
  }

  Block& create(Address start, std::size_t bytes) {
    if (conditions.is_watched) ledger_.create_on_device(start, bytes);
    return blocks_[start] = {start, bytes, std::vector<unsigned char>(bytes, conditions.unset_byte)};
  }

  void erase(Block& block) {
    if (!queues.is_idle()) queues.on_device.forget((void*)block.start, block.bytes);
    blocks_.erase(Address(block.start));
  }

  template <typename Copy>
  void each_part(Address start, std::size_t bytes, Copy copy) {
    for (Address end = start + bytes; end > start;) {
      Block* block = blocks_.overlapping(start, end - start);
      if (!block) return;
      const Address first = std::max(start, block->start), last = std::min(end, block->start + block->bytes);
      copy(*block, first, last - first, block->other_copy.data() + (first - block->start));
      end = first;
    }
  }

  void copy_in(Address start, std::size_t all_bytes, Place place, bool is_data = true) {
    each_part(start, all_bytes, [&](Block&, Address at, std::size_t bytes, unsigned char* theirs) {
      if (conditions.is_watched && is_data) {
        check_copies(at, bytes, false, place);
        queues.touch(true, at, bytes, theirs, ledger_.last_write(at), findings);
        // The host soon uses its stack again.
        if (held_.overlapping(at)) queues.touch(false, at, bytes, nullptr, place, findings);
      }
      std::memcpy(theirs, (void*)at, bytes);
      seen.bytes_in += bytes * is_data;
      if (conditions.is_watched) ledger_.copy_in(at, bytes);
    });
  }

  void copy_out(Address start, std::size_t all_bytes, Place place) {
    each_part(start, all_bytes, [&](Block& block, Address at, std::size_t bytes, unsigned char* theirs) {
      seen.bytes_out += bytes;
      if (conditions.shares_memory) return;
      const std::vector<unsigned char> before((unsigned char*)at, (unsigned char*)at + bytes);
      if (std::memcmp(before.data(), theirs, bytes)) std::memcpy((void*)at, theirs, bytes);
      for (Address pointer : block.attached) {
        if (pointer >= at && pointer + 8 <= at + bytes) std::memcpy((void*)pointer, &before[pointer - at], 8);
      }
      if (!conditions.is_watched) return;
      queues.touch(true, at, bytes, nullptr, place, findings);
      // gfortran copies back the temporary that holds a loop's bound, and soon sets it for the next loop.
      if (held_.overlapping(at) || ledger_.is_newer_on_device(at, bytes)) {
        queues.touch(false, at, bytes, before.data(), ledger_.last_write(at), findings);
      }
      ledger_.copy_out(at, bytes, place, findings);
    });
  }

  void change_places() {
    settle();
    is_in_region_ = !is_in_region_;
    for (auto& [start, block] : blocks_) {
      block.unattached_pointer_to_it = 0;
      if (!conditions.shares_memory) block.change_places();
    }
  }

  Ranges<Block> blocks_;
  Ranges<Held> held_;
  std::vector<Address> allocatables_;
  Ledger ledger_;
  Access pending_ = {};
  std::vector<unsigned char> replaced_;
  bool is_in_region_ = false;
};

}  // namespace hybrid_offload
