#pragma once

#include "compiler/ir/ir.h"

namespace tessel::cpu {

/// A reshape, transpose, slice or broadcast.
bool is_view(const Op& op);

/// A tensor as steps through the memory of another. Kernels read their operands this way, so views cost no copy.
struct Access {
  Value source;
  Shape shape;
  Ints strides;  // in elements
  int64_t offset = 0;

  static Access dense(Value source, const Shape& shape) { return {source, shape, row_major_strides(shape)}; }
  /// Looks back through as many views as one stride for each axis can express.
  static Access of(Value value);

  /// Nothing for a reshape that would need a copy.
  std::optional<Access> through(const Op& view) const;
  std::optional<Access> reshaped(const Shape& to) const;
  Access broadcast(const Shape& to) const;
  bool is_dense() const;
};

/// Joins neighbours among the first `axes` axes, which all the accesses share, wherever each of them can walk the two
/// as one. Returns how many are left, which is at least one.
size_t merge_axes(const std::vector<Access*>& accesses, size_t axes);

}  // namespace tessel::cpu
