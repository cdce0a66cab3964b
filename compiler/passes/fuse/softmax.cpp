// Puts a softmax that was written out back together.

#include <algorithm>

#include "compiler/ir/constants.h"
#include "compiler/ir/pattern.h"
#include "compiler/ops/build.h"
#include "compiler/passes/fuse/rules.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

const Pattern x = Pattern::variable(0), y = Pattern::variable(1), powers = Pattern::variable(2),
              total = Pattern::variable(3), shift = Pattern::variable(4);

const Ints& axes_of(Value reduced) { return reduced.op()->attrs[attr::axes]; }

bool constant_along(Value value, const Ints& axes, int64_t rank) {
  const Shape shape = padded_to_rank(value.shape(), rank);
  return std::ssize(shape) == rank && std::ranges::all_of(axes, [&](int64_t axis) { return shape[axis] == 1; });
}

/// `logits` without the subtraction of their own maximum. Another shift could be a mask that absorbs them.
Value unshifted(Value logits, const Ints& axes) {
  const Value plain = Match::find(x - shift.is(op(ops::reduce_max, x)), logits, [&](const Match& m) {
    return std::ranges::includes(axes_of(m[shift]), axes) ? m[x] : Value();
  });
  return plain ? plain : logits;
}

Value softmax_over(Value logits, const Ints& axes) {
  if (axes.empty() || axes != int_range(axes.front(), axes.back() + 1)) return {};
  Shape merged = logits.shape();
  merged[axes.front()] = element_count(permuted(merged, axes));
  merged.erase(merged.begin() + axes.front() + 1, merged.begin() + axes.back() + 1);
  return reshape(softmax(reshape(unshifted(logits, axes), merged), axes.front()), logits.shape());
}

Value plain_softmax(const Match& m) { return softmax_over(m[x], axes_of(m[total])); }

/// One more in the sum is one more logit of 0.
Value softmax_with_sink(const Match& m) {
  if (axes_of(m[total]).size() != 1) return {};
  const int64_t axis = axes_of(m[total]).front();
  const Value zeros = broadcast(scalar_like(m[x], 0), m[total].shape());
  return slice(softmax(concat({m[x], zeros}, axis), axis), axis, 0, m[x].dim(axis));
}

Value softmax_of_log_sum(const Match& m) {
  return constant_along(m[shift], axes_of(m[total]), m[x].rank()) ? plain_softmax(m) : Value();
}

Value drop_shift(Op& op) {
  const int64_t axis = op.attrs[attr::axis];
  const Value logits = unshifted(op.operand(0), {axis});
  return logits == op.operand(0) ? Value() : softmax(logits, axis);
}

/// `(exp(s) @ v) / sum(exp(s))`, with any movement in between, as `softmax(s) @ v`.
Value divide_early(const Match& m) {
  std::vector<Op*> after, before;
  const View quotient = View::trace(m[x], &after);
  const Op* product = quotient.source.defined_by(ops::matmul);
  if (!product || m[x].shape() != m.root().shape()) return {};
  const View divisor = View::trace(broadcast(m[y], m.root().shape()));
  const Op* sum = divisor.source.defined_by(ops::reduce_sum);
  const Op* power = sum ? sum->operand(0).defined_by(ops::exp) : nullptr;
  if (!power) return {};

  for (const size_t side : {0, 1}) {
    before.clear();
    if (View::trace(product->operand(side), &before).source != power->result()) continue;
    // The sums must be constant along the contraction, and reach the quotient as the divisor does.
    const Value sums = replay(broadcast(sum->result(), power->result().shape()), before);
    const int64_t contracted = sums.rank() - 1 - static_cast<int64_t>(side);
    auto axes = View::trace(sums).axes();
    if (!axes || std::ranges::any_of((*axes)[contracted], &Factor::stride)) continue;
    (*axes)[contracted].clear();
    const Value per_row = View::from_axes(View::trace(sums).source, *axes).build();
    const View expected = View::trace(replay(broadcast(per_row, product->result().shape()), after));
    const Value weights = softmax_over(power->operand(0), axes_of(sum->result()));
    if (!weights || expected.source != divisor.source || expected.factors != divisor.factors) continue;
    Values operands = product->operands();
    operands[side] = replay(weights, before);
    return replay(matmul(operands[0], operands[1]), after);
  }
  return {};
}

}  // namespace

Rules softmax_rules() {
  const Pattern exponentials = powers.is(op(ops::exp, x));
  const Pattern sum = total.is(op(ops::reduce_sum, powers));
  return {
      rule("softmax", exponentials / sum, plain_softmax),
      rule("softmax", exponentials * op(ops::reciprocal, sum), plain_softmax),
      rule("softmax", op(ops::exp, x - op(ops::log, total.is(op(ops::reduce_sum, op(ops::exp, x))))), plain_softmax),
      rule("softmax", op(ops::exp, x - (op(ops::log, total.is(op(ops::reduce_sum, op(ops::exp, x - shift)))) + shift)),
           softmax_of_log_sum),
      rule("softmax", op(ops::exp, op(ops::log, y)),
           [](const Match& m) { return m[y].defined_by(ops::softmax) ? m[y] : Value(); }),
      rule("softmax-with-sink", exponentials / (sum + 1), softmax_with_sink),
      rule("softmax-with-sink", exponentials * op(ops::reciprocal, sum + 1), softmax_with_sink),
      {"softmax-shift", ops::softmax, drop_shift},
      rule("divide-early", x / y, divide_early),
      rule("divide-early", x * op(ops::reciprocal, y), divide_early),
  };
}

}  // namespace tessel
