// Which earlier launches a GPU could still be running beside the present one, from other streams.
#pragma once

#include <algorithm>
#include <vector>

#include "findings.hpp"

namespace hybrid_emulator {

class Launches {
 public:
  void start(std::uint32_t tick, StreamWork work) {
    if (!work.stream) return;
    follows_ = *work.follows;
    has_neighbour_ = std::any_of(latest_.begin(), latest_.end(),
                                 [&](auto each) { return follows_[each.first] < each.second; });
    all_.push_back({tick, work.stream, latest_[work.stream] = follows_[work.stream]});
  }

  bool is_beside(std::uint32_t tick) const {
    if (!has_neighbour_ || tick < all_[0].first_tick) return false;
    const auto began = [&](const Entry& each) { return each.first_tick <= tick; };
    const Entry& launch = std::partition_point(all_.begin(), all_.end(), began)[-1];
    const auto followed = follows_.find(launch.stream);
    return followed == follows_.end() || followed->second < launch.count;
  }

 private:
  struct Entry {
    std::uint32_t first_tick;
    const void* stream;
    long count;
  };

  std::vector<Entry> all_;
  Clock follows_, latest_;
  bool has_neighbour_ = false;
};

}  // namespace hybrid_emulator
