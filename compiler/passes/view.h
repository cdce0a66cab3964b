#pragma once

// Any chain of reshapes, transposes, broadcasts and slices, as one map from the result's elements to the source's.

#include "compiler/ir/ir.h"

namespace tessel {

/// One digit of an index: `size` steps of `stride` elements in the source. A stride of 0 repeats.
struct Factor {
  int64_t size = 1;
  int64_t stride = 0;

  bool operator==(const Factor&) const = default;
};
using Factors = std::vector<Factor>;

int64_t total_size(const Factors& factors);
/// Splits the factor that spans `stride`, so that each lies wholly below or above it; nothing if it does not divide.
std::optional<Factors> split_at_stride(const Factors& factors, int64_t stride);

/// A reshape, a transpose or a broadcast: the ops that a view is spelled with.
bool is_movement(const Op* op);

/// One of those ops, without its operand.
struct Move {
  OpType op;
  Ints argument;

  static Move of(const Op& movement);
  Value apply(Value x) const;
};

/// Applies the moves of `chain` to another value.
Value replay(Value x, const std::vector<Op*>& chain);

struct View {
  Value source;
  Shape shape;
  Factors factors;  // of the result's row-major index, outermost first
  int64_t offset = 0;

  static View of(Value value);
  /// Follows `value` back through as much movement as composes. `chain` receives the ops that it has passed.
  static View trace(Value value, std::vector<Op*>* chain = nullptr);
  /// Passes slices too. Such a view can be read, but not spelled.
  static View trace_with_slices(Value value);

  /// The factors of each axis; nothing if a reshape has cut across them unevenly.
  std::optional<std::vector<Factors>> axes() const;
  static View from_axes(Value source, const std::vector<Factors>& axes);
  /// Nothing if the result is no longer a view.
  std::optional<View> then(const Move& move) const;

  /// The canonical spelling: at most one transpose, and any broadcast as late as it can be.
  std::vector<Move> spell() const;
  Value build() const;
};

/// `value` without the broadcast that ends it: the same rank, and size 1 along every axis that only repeats.
Value without_repeats(Value value);

}  // namespace tessel
