// What exporters do to attention's operands that `sdpa` can do itself, for less.

#include <cmath>
#include <numeric>
#include <utility>

#include "compiler/ir/constants.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/build.h"
#include "compiler/ops/dtypes.h"
#include "compiler/passes/attention/attention.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

constexpr int kMaxDepth = 16;

Value rebuilt(const Attention& attention, const Op& old) { return cast(attention.build(), old.result().dtype()); }

/// `x` without the positive factors on its way, which join `scale`, and without widening from `narrow`.
Value peeled(Value x, double& scale, DType narrow, int depth = 0) {
  const Op* op = x.op();
  if (!op || depth > kMaxDepth) return x;
  if (is_movement(op)) {
    const Value inner = peeled(op->operand(0), scale, narrow, depth + 1);
    return inner == op->operand(0) ? x : Move::of(*op).apply(inner);
  }
  if (op->is("cast") && op->operand(0).dtype() == narrow && holds_exactly(x.dtype(), narrow))
    return peeled(op->operand(0), scale, narrow, depth + 1);
  if (!op->is("mul") && !op->is("div")) return x;
  for (size_t side = op->is("div") ? 1 : 0; side < op->operands().size() && op->operand(1); ++side) {
    const double number = op->operand(side).rank() == 0 ? scalar_value(op->operand(side)).value_or(0) : 0;
    if (!(number > 1e-6 && number < 1e6)) continue;
    scale *= op->is("mul") ? number : 1 / number;
    return peeled(op->operand(1 - side), scale, narrow, depth + 1);
  }
  return x;
}

Value absorb_scales(Op& op) {
  Attention attention = Attention::of(op);
  for (Value* operand : {&attention.q, &attention.k}) *operand = peeled(*operand, attention.scale, attention.v.dtype());
  return attention.q == op.operand(0) && attention.k == op.operand(1) ? Value() : rebuilt(attention, op);
}

/// How many neighbouring heads are copies of one.
int64_t head_repeat(const View& view) {
  const auto axes = view.axes();
  return axes && !(*axes)[1].empty() && (*axes)[1].back().stride == 0 ? (*axes)[1].back().size : 1;
}

Value every_nth_head(const View& view, int64_t n) {
  std::vector<Factors> axes = view.axes().value_or(std::vector<Factors>());
  axes[1].back().size /= n;
  return View::from_axes(view.source, axes).build();
}

Value drop_head_repeat(Op& op) {
  Attention attention = Attention::of(op);
  const View k = View::trace(attention.k), v = View::trace(attention.v);
  const int64_t repeat = std::gcd(head_repeat(k), head_repeat(v));
  if (repeat == 1) return {};
  attention.k = every_nth_head(k, repeat);
  attention.v = every_nth_head(v, repeat);
  return rebuilt(attention, op);
}

Value shrink_masks(Op& op) {
  Attention attention = Attention::of(op);
  bool changed = false;
  auto change = [&](Value& operand, Value to) { changed |= std::exchange(operand, to) != to; };
  for (Value* mask : {&attention.bias, &attention.outside, &attention.keep, &attention.sink})
    if (*mask) change(*mask, without_repeats(*mask));
  if (attention.bias && scalar_value(attention.bias) == 0) change(attention.bias, {});
  if (attention.outside && scalar_value(attention.outside) == -INFINITY) change(attention.outside, {});
  if (attention.keep && scalar_value(attention.keep) == 1) change(attention.keep, {});
  return changed ? rebuilt(attention, op) : Value();
}

}  // namespace

Rules attention_operand_rules() {
  return {
      {"absorb-scales", "sdpa", absorb_scales},
      {"drop-head-repeat", "sdpa", drop_head_repeat},
      {"shrink-masks", "sdpa", shrink_masks},
  };
}

}  // namespace tessel
