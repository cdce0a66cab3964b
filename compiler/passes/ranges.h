#pragma once

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/ir.h"
#include "compiler/passes/interval.h"

namespace tessel {

/// The bounds that the elements of each value keep to, whatever the inputs are. NaN is left out of account.
class Ranges {
 public:
  explicit Ranges(const Block& block);

  /// A large matrix of floats is not read, and has no bounds.
  Interval of(Value value) const;
  /// Whether the value is sure to survive a cast to that integer dtype.
  bool fits(Value value, DType dtype) const;
  /// Whether each element is an index for that many entries, from their start or their end.
  bool indexes(Value value, int64_t size) const;

 private:
  Interval compute(const Op& op) const;
  Interval elementwise(const Op& op) const;

  mutable std::unordered_map<Value, Interval> known_;  // constants are read when they are first asked for
};

inline double magnitude(Interval x) { return std::max(std::abs(x.low), std::abs(x.high)); }
/// How near to zero the numbers come.
inline double least_magnitude(Interval x) { return std::max({x.low, -x.high, 0.0}); }

}  // namespace tessel
