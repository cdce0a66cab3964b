#pragma once

#include <cmath>
#include <span>

#include "runtime/ops/op.h"

namespace tessel {

/// Bounds on a number. The default knows nothing.
struct Interval {
  double low = -INFINITY;
  double high = INFINITY;

  static Interval point(double value) { return std::isnan(value) ? Interval() : Interval{value, value}; }
  static Interval empty() { return {INFINITY, -INFINITY}; }

  bool is_point() const { return low == high; }
  Interval joined(Interval other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  bool operator==(const Interval&) const = default;
};

using IntervalRule = Interval (*)(std::span<const Interval> operands);

/// Bounds an elementwise op's result before it is rounded; null for an op that masks are not made of.
IntervalRule interval_rule(OpType op);

/// The bounds once the number is stored in `dtype`.
Interval stored_as(Interval interval, DType dtype);

}  // namespace tessel
