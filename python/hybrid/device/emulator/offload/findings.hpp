// What the emulated device tells Python. runtime.py has the same kinds and fields.
#pragma once

#include <cstdint>
#include <vector>

namespace hybrid_offload {

using Address = std::uintptr_t;
// An offset into the port's library, or 0 for none.
using Place = std::uint32_t;

enum Kind : std::int64_t {
  // These would stop a GPU, and they stop the call.
  kHostMemory,
  kNotAttached,
  kNotPresent,
  // These are faults whatever the answer.
  kRace,
  kMissingBarrier,
  kNoBarrier,
  kRepeated,
  kRepeatedAtomic,
  kRepeatedSum,
  kCarried,
  kMissingWait,
  // These are faults if they change the answer.
  kNotCopiedIn,
  kStaleOnDevice,
  kNotCopiedBack,
  kUnsetCopiedBack,
  kCarriedInFirstprivate,
  // One thread cannot tell whether these are faults.
  kPeek,
  kRaceUnlessByThread,
};

struct Iteration {
  std::int32_t loop, indices[4];
};

struct Finding {
  std::int64_t kind, address;
  Place place, write_place;
  Iteration earlier, later;
};

class Findings {
 public:
  std::vector<Finding> all;

  // Keeps the first of each kind for each line that wrote.
  void add(const Finding& finding) {
    for (const Finding& each : all) {
      if (each.kind == finding.kind && each.write_place == finding.write_place &&
          (finding.write_place || finding.place == each.place)) {
        return;
      }
    }
    // Harmless findings must not crowd out a fault.
    if (all.size() < (finding.kind <= kMissingWait ? 128 : 64)) all.push_back(finding);
  }
};

}  // namespace hybrid_offload
