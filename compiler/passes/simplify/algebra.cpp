// Identities of elementwise ops. Division by a constant is left alone: floor(x / 49) is not floor(x * (1 / 49)).

#include <algorithm>
#include <cmath>

#include "compiler/ir/pattern.h"
#include "compiler/ops/build.h"
#include "compiler/ops/dtypes.h"
#include "compiler/passes/simplify/rules.h"

namespace tessel {
namespace {

const Pattern x = Pattern::variable(0), y = Pattern::variable(1), c = Pattern::variable(2);

Rule for_floats(std::string_view name, const Pattern& before, const Pattern& after) {
  return rule(name, before, [after](const Match& m) { return is_float(m[x].dtype()) ? m.build(after) : Value(); });
}

Value skip_cast(const Match& m) {
  const DType from = m[x].dtype(), through = m[y].dtype(), to = m.root().dtype();
  const bool keeps_zeros_apart = to == DType::Bool && is_integer(from) && through == DType::F32;
  // A float that holds an integer exactly still saturates, where an integer wraps.
  const bool exact = holds_exactly(through, from) &&
                     (is_float(from) || !is_float(through) || !is_integer(to) || holds_exactly(to, from));
  return exact || keeps_zeros_apart ? emit(ops::cast, {m[x]}, m.root().op()->attrs) : Value();
}

/// The sum in a log-softmax is often just above 1, where 16 bits lose what its logarithm depends on. One that only
/// leads to a softmax stays as it is, to be fused.
Value widen_log_softmax(const Match& m) {
  const auto exponentiates = [](const Op* user) { return user->is(ops::exp); };
  if (element_bytes(m[x].dtype()) != 2 || std::ranges::any_of(m.root().users(), exponentiates)) return {};
  const Value sum = reduce(ops::reduce_sum, emit(ops::exp, {cast(m[x], DType::F32)}), m[y].op()->attrs[attr::axes]);
  return m[x] - cast(emit(ops::log, {sum}), m[x].dtype());
}

/// `cast(x) == 0` and its like, where `x` is already a truth value.
Rule compared_truth(OpType comparison, double number, bool same) {
  return rule("compare-truth", op(comparison, op(ops::cast, x), number), [same](const Match& m) {
    if (m[x].dtype() != DType::Bool) return Value();
    return same ? m[x] : emit(ops::not_, {m[x]});
  });
}

}  // namespace

Rules algebra_rules() {
  return {
      equation("add-zero", x + 0, x),
      equation("subtract-zero", x - 0, x),
      equation("multiply-by-one", x * 1, x),
      equation("divide-by-one", x / 1, x),
      equation("double-negation", op(ops::neg, op(ops::neg, x)), x),
      equation("maximum-of-nothing", op(ops::maximum, x, -INFINITY), x),
      equation("minimum-of-nothing", op(ops::minimum, x, INFINITY), x),

      equation("first-power", op(ops::pow, x, 1), x),
      equation("square", op(ops::pow, x, 2), x * x),
      equation("cube", op(ops::pow, x, 3), x * x * x),
      for_floats("square-root", op(ops::pow, x, 0.5), op(ops::sqrt, x)),
      for_floats("inverse-root", op(ops::pow, x, -0.5), op(ops::rsqrt, x)),
      for_floats("inverse", op(ops::pow, x, -1), op(ops::reciprocal, x)),
      for_floats("one-over", 1 / x, op(ops::reciprocal, x)),
      equation("one-over-root", op(ops::reciprocal, op(ops::sqrt, x)), op(ops::rsqrt, x)),

      rule("wide-log-softmax", x - op(ops::log, y.is(op(ops::reduce_sum, op(ops::exp, x)))), widen_log_softmax),

      equation("double-not", op(ops::not_, op(ops::not_, x)), x),
      equation("and-true", op(ops::and_, x, 1), x),
      equation("and-false", op(ops::and_, x, 0), 0),
      equation("or-false", op(ops::or_, x, 0), x),
      equation("or-true", op(ops::or_, x, 1), 1),
      equation("where-true", op(ops::where, 1, x, y), x),
      equation("where-false", op(ops::where, 0, x, y), y),
      equation("where-alike", op(ops::where, c, x, x), x),
      equation("where-not", op(ops::where, op(ops::not_, c), x, y), op(ops::where, c, y, x)),
      compared_truth(ops::equal, 0, false),
      compared_truth(ops::equal, 1, true),
      compared_truth(ops::not_equal, 0, true),
      compared_truth(ops::greater, 0, true),

      equation("same-cast", op(ops::cast, x), x),
      rule("cast-twice", op(ops::cast, y.is(op(ops::cast, x))), skip_cast),
  };
}

}  // namespace tessel
