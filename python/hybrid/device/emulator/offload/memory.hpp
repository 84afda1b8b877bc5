// The device's own copy of each range that is mapped. While a region runs, the two copies change places. So
// the host's compiled code serves as it is, no pointer needs translating, and a declared variable is no
// special case.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <vector>

#include "findings.hpp"

namespace hybrid_offload {

// Each range by its start. None overlap.
template <typename Range>
struct Ranges : std::map<Address, Range> {
  Range* overlapping(Address start, std::size_t bytes = 1) {
    auto next = this->lower_bound(start + bytes);
    return next != this->begin() && (--next)->first + next->second.bytes > start ? &next->second : nullptr;
  }
};

struct Block {
  Address start;
  std::size_t bytes;
  std::vector<unsigned char> other_copy;
  // How many open constructs hold it, and how many `enter data`. One that is declared is held for ever.
  int structured = 0, dynamic = 0;
  // The pointers in it that were attached. Any other holds the host's address, on a real device.
  std::set<Address> attached;
  Address unattached_pointer_to_it = 0;

  bool is_free() const { return !structured && !dynamic; }

  void change_places() {
    unsigned char *mine = (unsigned char*)start, *other = other_copy.data();
    // A constant may lie in memory that cannot be written.
    if (std::memcmp(mine, other, bytes)) std::swap_ranges(mine, mine + bytes, other);
  }
};

}  // namespace hybrid_offload
