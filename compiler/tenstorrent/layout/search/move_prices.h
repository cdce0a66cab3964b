#pragma once

#include <cmath>

#include "compiler/tenstorrent/layout/search/step.h"

namespace tessel::search {

/// The time of what cannot be done. Sums of a few stay far from overflow.
inline constexpr int64_t kNever = int64_t{1} << 52;

/// Times are whole numbers, so that repeated layers lead to exactly the same beams.
inline int64_t nanoseconds(double microseconds) { return static_cast<int64_t>(std::min(1000 * microseconds, 1e14)); }

struct MovePrice {
  TensorType result;
  Verdict needs;
  int64_t ns;
  bool large;  // source and result take over half of L1
};

/// What it takes to move the values of a step.
class MovePrices {
 public:
  MovePrices(const Machine& machine, const std::vector<Slot>& slots) : machine_(machine), slots_(slots) {}

  const MovePrice& of(size_t slot, const Layout& from, const Layout& to);
  /// From interleaved L1 to DRAM.
  int64_t spill_ns(size_t slot);

 private:
  const Machine& machine_;
  const std::vector<Slot>& slots_;
  std::unordered_map<uint64_t, MovePrice> known_;
};

}  // namespace tessel::search
