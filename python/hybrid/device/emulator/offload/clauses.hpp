// A directive's data clauses, in gcc's encoding.
#pragma once

#include <vector>

#include "findings.hpp"

namespace hybrid_offload {

struct Clause {
  // gcc's numbers, from its gomp-constants.h.
  enum { kPointer = 4, kDescriptor = 5, kPresent = 6, kDelete = 7, kNoCreate = 11, kFirstprivate = 12 };
  enum { kAlways = 16, kRelease = 23, kAlwaysPointer = 29, kAttach = 80, kImplicit = 96, kForce = 128 };

  Address start;
  std::size_t bytes;
  int kind;

  bool is_always() const { return (kind & 3 && (kind & ~3) == kAlways) || (kind >= 149 && kind <= 151); }
  bool moves() const { return kind < 4 || (kind & ~3) == kImplicit || (kind & ~3) == kForce || is_always(); }
  bool is_data() const { return start && bytes && (moves() || kind == kPresent || kind == kNoCreate); }
  bool copies_in() const { return moves() && kind & 1; }
  bool copies_out() const { return moves() && kind & 2; }
  bool attaches() const { return kind == kPointer || kind == kAlwaysPointer || (kind & ~2) == kAttach; }
};

// The clauses of one directive, as gcc passes them.
struct Clauses {
  std::size_t count;
  void** addresses;
  std::size_t* sizes;
  unsigned short* kinds;

  std::vector<Clause> read() const {
    std::vector<Clause> all;
    for (std::size_t k = 0; k < count; ++k) all.push_back({Address(addresses[k]), sizes[k], kinds[k] & 255});
    return all;
  }
};

}  // namespace hybrid_offload
