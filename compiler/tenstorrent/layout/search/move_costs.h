#pragma once

#include <algorithm>

#include "compiler/tenstorrent/layout/search/step.h"

namespace tessel::search {

/// The time of an illegal move. It is small enough that sums do not overflow.
inline constexpr int64_t kInfiniteNs = int64_t{1} << 52;

/// Times are integers, so that repeated layers lead to exactly the same beams.
inline int64_t nanoseconds(double microseconds) { return static_cast<int64_t>(std::min(1000 * microseconds, 1e14)); }

struct MoveCost {
  TensorType result;
  Verdict needs;
  int64_t ns;
  bool large;  // the source and the result together take more than half of L1
};

/// Estimates the moves of one step's values, and caches the answers.
class MoveCosts {
 public:
  MoveCosts(const Machine& machine, const std::vector<LiveValue>& values) : machine_(machine), values_(values) {}

  const MoveCost& of(size_t value, const Layout& from, const Layout& to);
  /// The time to move the value from interleaved L1 to DRAM.
  int64_t spill_ns(size_t value);

 private:
  const Machine& machine_;
  const std::vector<LiveValue>& values_;
  std::unordered_map<uint64_t, MoveCost> known_;
};

}  // namespace tessel::search
