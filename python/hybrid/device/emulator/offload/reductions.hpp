// Gives each iteration its own copy of a reduction's variable, as a GPU with enough threads would. A right
// reduction then has the answer that it had. A running sum, or the wrong operator, has not.
#pragma once

#include <cstring>
#include <limits>
#include <vector>

#include "descriptor.hpp"

namespace hybrid_offload {

class Reductions {
 public:
  // reductions.py has the same list.
  enum Operator { kSum, kProduct, kMaximum, kMinimum };

  // Sets the value so far aside.
  void split(const Descriptor& variable, Operator how) {
    each_number(variable, how, [&](auto& value) {
      using Limits = std::numeric_limits<std::remove_reference_t<decltype(value)>>;
      std::memcpy(&aside_.emplace_back(), &value, sizeof value);
      value = how == kMaximum ? Limits::lowest() : how == kMinimum ? Limits::max() : how == kProduct;
    });
  }

  // Requires: variables are joined in the reverse of the order in which they were split.
  void join(const Descriptor& variable, Operator how) {
    std::size_t count = 0;
    each_number(variable, how, [&](auto&) { ++count; });
    const std::uint64_t* next = aside_.data() + aside_.size() - count;
    each_number(variable, how, [&](auto& value) {
      auto before = value;
      std::memcpy(&before, next++, sizeof before);
      if (how == kSum) value += before;
      if (how == kProduct) value *= before;
      if (how == kMaximum ? before > value : how == kMinimum && before < value) value = before;
    });
    aside_.resize(aside_.size() - count);
  }

 private:
  // Each iteration pays for the whole variable.
  static constexpr std::size_t kMostBytes = 512;

  template <typename Visit>
  static void each_number(const Descriptor& variable, Operator how, Visit visit) {
    const auto as = [&](auto number) {
      const std::size_t count = variable.bytes() > kMostBytes ? 0 : variable.bytes() / sizeof number;
      for (std::size_t k = 0; k < count; ++k) visit(((decltype(number)*)variable.data)[k]);
    };
    const bool has_two_parts = variable.type == Descriptor::kComplex && how == kSum;
    const bool is_real = variable.type == Descriptor::kReal || has_two_parts;
    const std::size_t bytes = variable.item_bytes >> has_two_parts;
    if (is_real && bytes == 4) as(float());
    if (is_real && bytes == 8) as(double());
    if (variable.type == Descriptor::kInteger && bytes == 4) as(std::int32_t());
    if (variable.type == Descriptor::kInteger && bytes == 8) as(std::int64_t());
  }

  std::vector<std::uint64_t> aside_;
};

}  // namespace hybrid_offload
