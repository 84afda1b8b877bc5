// Which copy of each four bytes is the newer, and the line that last wrote them. It outlives the mapping.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "findings.hpp"

namespace hybrid_offload {

class Ledger {
 public:
  enum State { kAgreed, kUnsetOnDevice, kHostIsNewer, kDeviceIsNewer, kLost, kHostHoldsUnset };

  void write(Address start, std::size_t bytes, State state, Place place) {
    each(start, bytes, [&](Entry& entry, Address) { entry = {state, place}; });
  }

  void forget(Address start, std::size_t bytes) { write(start, bytes, kAgreed, 0); }

  void create_on_device(Address start, std::size_t bytes) {
    each(start, bytes, [](Entry& entry, Address) {
      if (entry.state < kDeviceIsNewer) entry.state = kUnsetOnDevice;
      if (entry.state == kDeviceIsNewer) entry.state = kLost;
    });
  }

  void copy_in(Address start, std::size_t bytes) {
    each(start, bytes, [](Entry& entry, Address) { entry.state = kAgreed; });
  }

  void copy_out(Address start, std::size_t bytes, Place place, Findings& findings) {
    each(start, bytes, [&](Entry& entry, Address at) {
      if (entry.state == kHostIsNewer)
        findings.add({kStaleOnDevice, std::int64_t(at), place, entry.write_place});
      const bool is_unset = entry.state == kUnsetOnDevice || entry.state >= kLost;
      entry.state = is_unset ? kHostHoldsUnset : kAgreed;
    });
  }

  // Notes each missing copy that a read would suffer from.
  template <typename IsPresent>
  void read(Address start, std::size_t bytes, bool is_device, Place place, IsPresent is_present,
            Findings& findings) {
    each(start, bytes, [&](Entry& entry, Address at) {
      const auto note = [&](Kind kind) { findings.add({kind, std::int64_t(at), place, entry.write_place}); };
      if (entry.state == kHostHoldsUnset) note(kUnsetCopiedBack);
      if (entry.state == kLost || (entry.state == kDeviceIsNewer && !is_device)) note(kNotCopiedBack);
      if (entry.state == kUnsetOnDevice && is_device && is_present(at)) note(kNotCopiedIn);
      if (entry.state == kHostIsNewer && is_device && is_present(at)) note(kStaleOnDevice);
    });
  }

  Place last_write(Address at) {
    Place place = 0;
    each(at, 1, [&](Entry& entry, Address) { place = entry.write_place; });
    return place;
  }

  bool is_newer_on_device(Address start, std::size_t bytes) {
    bool is_newer = false;
    each(start, bytes, [&](Entry& entry, Address) { is_newer |= entry.state == kDeviceIsNewer; });
    return is_newer;
  }

 private:
  struct Entry {
    std::uint32_t state : 4, write_place : 28;
  };

  template <typename Visit>
  void each(Address start, std::size_t bytes, Visit visit) {
    for (Address word = start / 4; word < (start + bytes + 3) / 4; ++word) {
      auto& [number, page] = recent_[word / kWords % kRecent];
      if (number != word / kWords || !page) {
        number = word / kWords;
        page = pages_.try_emplace(number, kWords).first->second.data();
      }
      visit(page[word % kWords], std::max(start, word * 4));
    }
  }

  static constexpr std::size_t kWords = 1024, kRecent = 251;
  std::unordered_map<Address, std::vector<Entry>> pages_;
  std::pair<Address, Entry*> recent_[kRecent] = {};
};

}  // namespace hybrid_offload
