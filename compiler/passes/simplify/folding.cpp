// Turns ops on constants into constants. Large ones only become longer weight expressions.

#include <algorithm>

#include "compiler/ir/constants.h"
#include "compiler/ops/build.h"
#include "compiler/passes/simplify/rules.h"

namespace tessel {
namespace {

/// A range of positions is worth folding although it grows from nothing; one this long is something else.
constexpr int64_t kMaxFoldedRange = int64_t{1} << 20;

/// An op that makes more than it reads, such as a broadcast or a triangle from two ranges, stays an op: later passes
/// can still see its structure, and the program does not store it.
Value fold(Op& op) {
  int64_t limit = op.is("iota") ? kMaxFoldedRange : 0;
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

/// A constant of equal elements becomes a scalar, which rules recognise and devices take as an argument.
Value shrink_splats(Op& op) {
  Values operands = op.operands();
  for (Value& operand : operands)
    if (operand && operand.rank() > 0 && scalar_value(operand))
      operand = Builder::of(operand).constant(read_weight(operand.weight()).view({}));
  if (operands == op.operands()) return {};
  return broadcast(emit(op.name(), operands, op.attrs), op.result().shape());
}

}  // namespace

Rules folding_rules() {
  return {
      {"fold-empty", Rule::kAnyOp, fold_empty},
      {"fold", Rule::kAnyOp, fold},
      {"shrink-splats", Rule::kElementwise, shrink_splats},
  };
}

}  // namespace tessel
