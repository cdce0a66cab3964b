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
  if (op->is(ops::cast) && op->operand(0).dtype() == narrow && holds_exactly(x.dtype(), narrow))
    return peeled(op->operand(0), scale, narrow, depth + 1);
  if (!op->is(ops::mul) && !op->is(ops::div)) return x;
  for (size_t side = op->is(ops::div) ? 1 : 0; side < op->operands().size() && op->operand(1); ++side) {
    const double number = op->operand(side).rank() == 0 ? scalar_value(op->operand(side)).value_or(0) : 0;
    if (!(number > 1e-6 && number < 1e6)) continue;
    scale *= op->is(ops::mul) ? number : 1 / number;
    return peeled(op->operand(1 - side), scale, narrow, depth + 1);
  }
  return x;
}

Value absorb_scales(Op& op) {
  Attention attention = Attention::of(op);
  for (Value* operand : {&attention.q, &attention.k}) *operand = peeled(*operand, attention.scale, attention.v.dtype());
  return attention.q == op.operand(0) && attention.k == op.operand(1) ? Value() : rebuilt(attention, op);
}

/// A tensor of rank 4, and which of its axes the heads are.
struct Heads {
  Value value;
  int64_t axis = 1;

  /// The operands that hold the same heads, if the op treats each head alike and by itself.
  std::vector<Heads> sources() const {
    const Op* op = value.op();
    if (op && op->is(ops::transpose)) return {{op->operand(0), op->attrs[attr::perm][axis]}};
    const bool joins = op && op->is(ops::concat) && op->attrs[attr::axis] != axis;
    if (!joins && !(op && op->has(OpDef::kElementwise))) return {};
    std::vector<Heads> found;
    for (Value operand : op->operands())
      if (joins || padded_to_rank(operand.shape(), 4)[axis] > 1) found.push_back({operand, axis});
    return joins || (found.size() == 1 && found[0].value.rank() == 4) ? found : std::vector<Heads>();
  }

  int64_t repeat_in(const View& view) const {
    const auto axes = view.axes();
    return axes && !(*axes)[axis].empty() && (*axes)[axis].back().stride == 0 ? (*axes)[axis].back().size : 1;
  }

  /// How many neighbouring heads are copies of one.
  int64_t repeat(int depth = kRepeatDepth) const {
    if (const int64_t direct = repeat_in(View::trace(value)); direct > 1 || depth == 0) return direct;
    int64_t common = 0;
    for (const Heads& source : sources()) common = common == 1 ? 1 : std::gcd(common, source.repeat(depth - 1));
    return std::max<int64_t>(common, 1);
  }

  Value every_nth(int64_t n) const {
    if (const View view = View::trace(value); repeat_in(view) > 1) {
      std::vector<Factors> axes = view.axes().value_or(std::vector<Factors>());
      axes[axis].back().size /= n;
      return View::from_axes(view.source, axes).build();
    }
    Values operands = value.op()->operands();
    for (const Heads& source : sources()) std::ranges::replace(operands, source.value, source.every_nth(n));
    return emit(value.op()->def, operands, value.op()->attrs);
  }
};

Value drop_head_repeat(Op& op) {
  Attention attention = Attention::of(op);
  const Heads k{attention.k}, v{attention.v};
  const int64_t repeat = std::gcd(k.repeat(), v.repeat());
  if (repeat == 1) return {};
  attention.k = k.every_nth(repeat);
  attention.v = v.every_nth(repeat);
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
      {"absorb-scales", ops::sdpa, absorb_scales},
      {"drop-head-repeat", ops::sdpa, drop_head_repeat},
      {"shrink-masks", ops::sdpa, shrink_masks},
  };
}

}  // namespace tessel
