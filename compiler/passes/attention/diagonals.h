#pragma once

// Bounds a mask on each diagonal `key - query`, without building it. Causal masks and windows are constant along
// diagonals however they are spelled, so this costs S + T where evaluating the mask would cost S * T.

#include <map>

#include "compiler/ir/constants.h"
#include "compiler/passes/interval.h"

namespace tessel {

/// Where a value has the mask's batch, query and key axes, counted from the end; 0 for one that it does not vary on.
using MaskAxes = std::array<int64_t, 3>;

class Diagonals {
 public:
  struct Setup {
    int64_t queries = 0;
    int64_t keys = 0;
    /// If set, diagonals are `key - query - position` from `-reach` to `reach`, and the outermost two stand for all
    /// that lie beyond.
    Value position{};
    int64_t reach = 0;
    /// Takes unknown floats to be 0/1 masks or small biases. Such bounds may guide a choice, but prove nothing.
    bool optimistic = false;
  };

  explicit Diagonals(const Setup& setup) : setup_(setup) {}

  int64_t first() const { return setup_.position ? -setup_.reach : 1 - setup_.queries; }
  int64_t last() const { return setup_.position ? setup_.reach : setup_.keys - 1; }

  /// Bounds on one diagonal of `mask`, which has rank 4.
  Interval bounds(Value mask, int64_t diagonal);
  /// Bounds over all the diagonals that `among` accepts.
  Interval bounds(Value mask, const std::function<bool(int64_t)>& among);
  /// A value that equals `mask` on those diagonals, with every part that is constant there replaced by a scalar.
  Value restricted(Value mask, const std::function<bool(int64_t)>& among);
  /// Treats `value` as this number from now on.
  void assume(Value value, double number) { assumed_[value] = number; }

  /// The setup to try again with, if a mask seen so far compares positions that are shifted at run time.
  std::optional<Setup> with_position() const;

 private:
  /// `constant + per_query * i + per_key * j + per_shift * shift`, exactly.
  struct Affine {
    double constant = 0, per_query = 0, per_key = 0, per_shift = 0;
    Value shift{};

    std::optional<Affine> plus(const Affine& other, double times) const;
  };

  struct Facts {
    std::vector<Interval> cells{Interval()};  // one for each diagonal, or one for all
    std::optional<Affine> affine{};
    std::vector<MaskAxes> operand_axes{};  // if the facts follow from the operands'

    Interval cell(size_t index) const { return cells[cells.size() == 1 ? 0 : index]; }
  };

  const Facts& facts(Value value, MaskAxes axes, int depth);
  Facts derive(Value value, const MaskAxes& axes, int depth);
  Facts derive_elementwise(const Op& op, std::span<const Facts* const> operands);
  Facts read_constant(const Tensor& values, const MaskAxes& axes) const;
  std::optional<std::vector<Interval>> along_diagonals(const Affine& affine);
  Interval joined(const Facts& known, const std::function<bool(int64_t)>& among) const;
  Value restricted(Value value, const MaskAxes& axes, const std::function<bool(int64_t)>& among,
                   std::map<const Facts*, Value>& done);
  size_t count() const { return last() - first() + 1; }

  Setup setup_;
  ConstantFinder constants_;
  std::map<std::pair<int64_t, MaskAxes>, Facts> facts_;
  std::unordered_map<Value, double> assumed_;
  Value shift_seen_;
  double largest_offset_ = 0;
};

}  // namespace tessel
