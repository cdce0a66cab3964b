#pragma once

// A finite fill hides a key only if no score can make up for it. Norms and weights often prove that none can.

#include "compiler/ops/attention.h"
#include "compiler/passes/ranges.h"

namespace tessel {

class ScoreBounds {
 public:
  /// With `pasts_repeat`, an input that keys are appended to holds earlier keys of the same block.
  explicit ScoreBounds(const Block& block, bool pasts_repeat = false) : block_(block), pasts_repeat_(pasts_repeat) {}

  /// Whether no score can be larger in size before it is masked, whatever the inputs are. It may leave dead ops behind.
  bool are_within(const Attention& attention, double limit);

 private:
  /// Columns of a matrix, from `first` to before `end`, in groups of `width`.
  struct Heads {
    int64_t first = 0, end = 0, width = 0;
  };

  /// A bound on the Euclidean length of each row, along the last axis.
  double row_length(Value x, int depth = 0);
  double derive_row_length(Value x, int depth);
  double view_length(Value x, int depth);
  double head_length(Value x, Heads heads, int depth);
  double largest_element(Value x);

  const Block& block_;
  const bool pasts_repeat_;
  std::optional<Ranges> ranges_;
  bool tight_ = false;  // which takes several products of each weight
  std::unordered_map<Value, double> lengths_;
};

}  // namespace tessel
