// One row of tiles times a large weight runs best on just the cores beside the DRAM banks. Those are too few for a
// costly activation, and have no room for very many columns.

#include <algorithm>

#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/steps.h"

namespace tessel {
namespace {

constexpr int64_t kLargeWeight = 1 << 20, kMostColumns = 24576;

bool has_one_row(const Op& linear) {
  const Value x = linear.operand(0);
  return x.rank() >= 2 && x.dim(-2) <= kTile && x.elements() == x.dim(-2) * x.dim(-1);
}

bool is_suited(const Op& op) {
  return op.is(ops::linear) && op.operand(1).weight() && op.operand(1).elements() >= kLargeWeight && has_one_row(op);
}

Value part_activation(Op& op) {
  const OpType activation = op.attrs.get(attr::activation, ops::relu);
  return is_suited(op) && activation != ops::relu ? emit(activation, {emit(ops::linear, op.operands())}) : Value();
}

Value cut_columns(Op& op) {
  const Value x = op.operand(0), weight = op.operand(1), bias = op.operand(2);
  const int64_t columns = weight.dim(1);
  if (!is_suited(op) || columns <= kMostColumns || columns % kTile != 0) return {};  // only whole tiles join cheaply
  const int64_t width = round_up(ceil_div(columns, ceil_div(columns, kMostColumns)), kTile);
  Values parts;
  for (int64_t first = 0; first < columns; first += width) {
    const int64_t size = std::min(width, columns - first);
    const Value own_bias = bias ? slice(reshape(bias, {columns}), 0, first, size) : bias;
    parts.push_back(emit(ops::linear, {x, slice(weight, 1, first, size), own_bias}, op.attrs));
  }
  return concat(parts, -1);
}

bool any_op(const Module& module, auto test) {
  return std::ranges::any_of(module.entries, [&](const Function& entry) {
    return std::ranges::any_of(entry.all_ops(), [&](const Op* op) { return test(*op); });
  });
}

}  // namespace

void suit_one_row_layers(Module& module) {
  if (!any_op(module, is_suited)) return;
  Rules rules{{"part-activation", ops::linear, part_activation}};
  // A weight that a longer entry reads whole would be stored twice.
  auto reads_whole = [](const Op& op) {
    return op.is(ops::linear) && op.operand(1).dim(1) > kMostColumns && !has_one_row(op);
  };
  if (!any_op(module, reads_whole)) rules.push_back({"cut-columns", ops::linear, cut_columns});
  for (Function& function : module.entries) rewrite(function, rules);
}

}  // namespace tessel
