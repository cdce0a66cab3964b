// What exporters do to attention's operands that `sdpa` can do itself, for less.

#include <algorithm>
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
constexpr int kRepeatDepth = 6;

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

/// The operands that hold the heads of `x`, if its op treats each head alike and by itself.
Values head_sources(Value x) {
  const Op* op = x.op();
  if (!op) return {};
  if (op->is("transpose") && op->attrs.ints("perm")[1] == 1) return op->operands();
  if (op->is("concat") && op->attrs.integer("axis") != 1) return op->operands();
  if (!op->def->has(OpDef::kElementwise)) return {};
  Values sources = op->operands();
  std::erase_if(sources, [](Value operand) { return operand.rank() < 3 || operand.dim(-3) == 1; });
  return sources.size() == 1 && sources[0].rank() == 4 ? sources : Values();
}

int64_t repeat_in_view(const View& view) {
  const auto axes = view.axes();
  return axes && !(*axes)[1].empty() && (*axes)[1].back().stride == 0 ? (*axes)[1].back().size : 1;
}

/// How many neighbouring heads are copies of one.
int64_t head_repeat(Value x, int depth = kRepeatDepth) {
  if (const int64_t repeat = repeat_in_view(View::trace(x)); repeat > 1 || depth == 0) return repeat;
  int64_t common = 0;
  for (Value source : head_sources(x)) common = common == 1 ? 1 : std::gcd(common, head_repeat(source, depth - 1));
  return std::max<int64_t>(common, 1);
}

Value every_nth_head(Value x, int64_t n) {
  if (const View view = View::trace(x); repeat_in_view(view) > 1) {
    std::vector<Factors> axes = view.axes().value_or(std::vector<Factors>());
    axes[1].back().size /= n;
    return View::from_axes(view.source, axes).build();
  }
  const Values sources = head_sources(x);
  Values operands = x.op()->operands();
  for (Value& operand : operands)
    if (std::ranges::count(sources, operand) > 0) operand = every_nth_head(operand, n);
  return emit(x.op()->name(), operands, x.op()->attrs);
}

Value drop_head_repeat(Op& op) {
  Attention attention = Attention::of(op);
  const int64_t repeat = std::gcd(head_repeat(attention.k), head_repeat(attention.v));
  if (repeat == 1) return {};
  attention.k = every_nth_head(attention.k, repeat);
  attention.v = every_nth_head(attention.v, repeat);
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
