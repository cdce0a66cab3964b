#include "compiler/cpu/weights.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace tessel::cpu {
namespace {

bool is_transpose_of(const Weight& a, const Weight& b) {
  const Computation* turned = made_by(a, ops::transpose);
  return turned && turned->call.attrs[attr::perm] == Ints{1, 0} && same_weight(turned->operands[0], b);
}

/// The dtype that the model holds the weight's values in, before it widens and rearranges them.
DType stored_dtype(const Weight& weight) {
  const DType own = weight->type.dtype;
  if (const Computation* widened = made_by(weight, ops::cast)) {
    const DType from = widened->operands[0]->type.dtype;
    return own == DType::F32 && (from == DType::F16 || from == DType::BF16) ? from : own;
  }
  for (const OpType op : OpTypes{ops::reshape, ops::transpose, ops::slice, ops::gather, ops::concat})
    if (const Computation* moved = made_by(weight, op)) {
      const DType first = stored_dtype(moved->operands[0]);
      const auto alike = [&](const Weight& part) { return stored_dtype(part) == first; };
      return op != ops::concat || std::ranges::all_of(moved->operands, alike) ? first : own;
    }
  return own;
}

}  // namespace

WeightPacker::WeightPacker(const Module& module, const InstructionSet& set)
    : panel_(set.lanes * set.registers / 8), to_bf16_(module.options.weights == "bf16") {
  require(to_bf16_ || module.options.weights.empty(), "the cpu target cannot hold its weights as {}; choose bf16",
          module.options.weights);
  for (const Function& function : module.entries)
    for (const Op* op : function.all_ops())
      if (op->is(ops::linear) && op->operand(1).weight()) matrices_.push_back(op->operand(1).weight());
}

Weight WeightPacker::pack(Weight matrices) const {
  const DType stored = stored_dtype(matrices), dtype = to_bf16_ && stored == DType::F32 ? DType::BF16 : stored;
  if (dtype != matrices->type.dtype) matrices = lazily(ops::cast, matrices, {{attr::dtype, dtype}});
  return in_panels(std::move(matrices));
}

Weight WeightPacker::in_panels(Weight matrices) const {
  Shape shape = matrices->type.shape;
  const int64_t last = std::ssize(shape) - 1, columns = shape[last], padding = round_up(columns, panel_) - columns;

  if (padding > 0)
    matrices = lazily(ops::pad, matrices, {{attr::axis, last}, {attr::before, 0}, {attr::after, padding}});
  shape.back() = ceil_div(columns, panel_);
  shape.push_back(panel_);
  Ints order = int_range(0, last + 2);
  std::swap(order[last - 1], order[last]);
  return lazily(ops::transpose, lazily(ops::reshape, matrices, {{attr::shape, shape}}), {{attr::perm, order}});
}

Weight WeightPacker::tied_to(const Weight& table) const {
  for (const Weight& matrix : matrices_)
    if (is_transpose_of(matrix, table) || is_transpose_of(table, matrix)) return matrix;
  return nullptr;
}

const Computation* made_by(const Weight& weight, OpType op) {
  const auto* computation = std::get_if<Computation>(&weight->content);
  return computation && computation->call.is(op) && (op == ops::cast || !computation->call.attrs.has(attr::dtype))
             ? computation
             : nullptr;
}

Weight lazily(OpType op, const Weight& weight, Attributes attrs) {
  return computed_weight({op, std::move(attrs)}, {weight});
}

}  // namespace tessel::cpu
