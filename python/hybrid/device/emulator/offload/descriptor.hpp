// gfortran's description of an array, or of an argument of any rank.
#pragma once

#include <algorithm>
#include <cstddef>

#include "findings.hpp"

namespace hybrid_offload {

struct Descriptor {
  enum Type : std::int8_t { kInteger = 1, kReal = 3, kComplex };

  Address data, offset, item_bytes;
  std::int32_t version;
  std::int8_t rank;
  Type type;
  std::ptrdiff_t span;
  struct {
    std::ptrdiff_t stride, lower, upper;
  } axes[15];

  // 0 if it is not contiguous.
  std::size_t bytes() const {
    std::size_t bytes = item_bytes;
    for (int k = 0; k < rank; ++k) {
      if (axes[k].stride * item_bytes != bytes) return 0;
      bytes *= std::max(axes[k].upper - axes[k].lower + 1, 0L);
    }
    return bytes;
  }
};

}  // namespace hybrid_offload
