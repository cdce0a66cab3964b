#pragma once

#include "compiler/cpu/access.h"
#include "compiler/cpu/weights.h"

namespace tessel::cpu {

/// How a kernel reads the operands of a `matmul`, `linear` or `conv`. Both start with the axes of the result's rows.
/// `a` goes on with the axes of the depth, and `b` with the depth and the columns, or the three axes of a packed
/// weight.
struct ProductOperands {
  Access a, b;
  bool packed = false;
  /// If `b` holds pairs of 4-bit codes. Both are packed, with one row for each block; or `zeros` is one number.
  Value zeros{}, scales{};
};

ProductOperands operands_of(Op& product, const WeightPacker& packer);

inline Shape joined(Shape front, const Shape& back) {
  front.append_range(back);
  return front;
}

}  // namespace tessel::cpu
