#pragma once

#include "runtime/ops/op.h"

namespace tessel {

/// Applies a formula to `count` elements of a wide dtype. Operands that it does not have are ignored, `result` may be
/// one of the operands, and a predicate gives 0 or 1 in that same dtype.
using Loop = void (*)(const void* x, const void* y, const void* z, void* result, int64_t count);

/// One row of ops/elementwise_table.h.
struct Formula {
  OpType op;
  std::string_view onnx;  // empty unless an ONNX op is exactly this
  std::string_view ttnn;
  int operands;
  unsigned traits;

  bool has(formula_table::Trait trait) const { return (traits & trait) != 0; }
  bool takes(DType dtype) const {
    using enum formula_table::Trait;
    return has(is_float(dtype) ? kFloats : is_integer(dtype) ? kIntegers : kBools);
  }
  /// Null if the formula does not take that wide dtype.
  Loop loop(DType wide) const;

  /// Broadcasts the operands to the result and computes in `wide`. The tensors may have any dtypes: they are widened
  /// and narrowed a chunk at a time, in the cache.
  void apply(DType wide, std::span<const Tensor> inputs, const Tensor& result) const;
};

std::span<const Formula> all_formulas();
/// Fails if there is no such formula.
const Formula& formula(OpType op);

// The loops of every row, in the table's order.
const Loop* f32_loops();
const Loop* scalar_loops(DType wide);

}  // namespace tessel
