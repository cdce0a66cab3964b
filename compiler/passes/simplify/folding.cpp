// Turns ops on constants into constants. Large ones only become longer weight expressions.

#include <algorithm>

#include "compiler/ir/constants.h"
#include "compiler/ops/build.h"
#include "compiler/passes/simplify/rules.h"

namespace tessel {
namespace {

/// A range of positions is worth folding although it grows from nothing; one this long is something else.
constexpr int64_t kMaxFoldedRange = int64_t{1} << 20;
/// Larger constants are not read to see whether they repeat.
constexpr int64_t kMaxShrunk = 16384;

/// An op that makes more than it reads, such as a broadcast or a triangle from two ranges, stays an op: later passes
/// can still see its structure, and the program does not store it.
Value fold(Op& op) {
  int64_t limit = op.is(ops::iota) ? kMaxFoldedRange : 0;
  for (Value operand : op.operands()) {
    if (operand && !operand.weight()) return {};
    if (operand) limit += operand.elements();
  }
  if (op.weight || op.result().elements() > std::max(limit, kSmallElements)) return {};
  ConstantFinder finder;
  if (!finder.find(op.result())) return {};
  Builder& builder = Builder::of(op.result());
  for (size_t i = 1; i < op.results().size(); ++i)
    op.result(i).replace_uses_with(builder.constant(finder.find(op.result(i))));
  return builder.constant(finder.find(op.result()));
}

Value fold_empty(Op& op) {
  if (op.weight || op.body || op.results().size() != 1 || op.result().elements() > 0) return {};
  return Builder::of(op.result()).constant(Tensor(op.result().dtype(), op.result().shape()));
}

/// The constant without the axes along which it only repeats; a scalar if that is all of them.
Value shrunk(Value constant) {
  if (constant.rank() > 0 && scalar_value(constant))
    return Builder::of(constant).constant(read_weight(constant.weight()).view({}));
  if (!constant.weight() || constant.elements() > kMaxShrunk ||
      std::ranges::contains(constant.shape(), constant.elements()))
    return constant;
  const Tensor values = read_weight(constant.weight());
  const Ints strides = row_major_strides(values.shape());
  for (int64_t axis = 0; axis < values.rank(); ++axis) {
    const int64_t step = strides[axis] * element_bytes(values.dtype()), span = step * values.dim(axis);
    bool repeats = values.dim(axis) > 1;
    for (const std::byte* at = values.data(); repeats && at < values.data() + values.bytes(); at += span)
      repeats = std::equal(at + step, at + span, at);
    if (repeats) return slice(constant, axis, 0, 1);
  }
  return constant;
}

/// Rules recognise scalars and ranges, and devices take a scalar as an argument.
Value shrink_constants(Op& op) {
  Values operands = op.operands();
  for (Value& operand : operands)
    if (operand) operand = shrunk(operand);
  if (operands == op.operands()) return {};
  return broadcast(emit(op.def, operands, op.attrs), op.result().shape());
}

}  // namespace

Rules folding_rules() {
  return {
      {"fold-empty", {}, fold_empty},
      {"fold", {}, fold},
      {"shrink-constants", OpDef::kElementwise, shrink_constants},
  };
}

}  // namespace tessel
