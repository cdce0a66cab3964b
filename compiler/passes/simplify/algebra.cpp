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
  return exact || keeps_zeros_apart ? emit("cast", {m[x]}, m.root().op()->attrs) : Value();
}

/// The sum in a log-softmax is often just above 1, where 16 bits lose what its logarithm depends on. One that only
/// leads to a softmax stays as it is, to be fused.
Value widen_log_softmax(const Match& m) {
  const auto exponentiates = [](const Op* user) { return user->is("exp"); };
  if (element_bytes(m[x].dtype()) != 2 || std::ranges::any_of(m.root().users(), exponentiates)) return {};
  const Value sum = reduce("sum", emit("exp", {cast(m[x], DType::F32)}), m[y].op()->attrs.ints("axes"));
  return m[x] - cast(emit("log", {sum}), m[x].dtype());
}

/// `cast(x) == 0` and its like, where `x` is already a truth value.
Rule compared_truth(std::string_view comparison, double number, bool same) {
  return rule("compare-truth", op(comparison, op("cast", x), number), [same](const Match& m) {
    if (m[x].dtype() != DType::Bool) return Value();
    return same ? m[x] : emit("not", {m[x]});
  });
}

}  // namespace

Rules algebra_rules() {
  return {
      equation("add-zero", x + 0, x),
      equation("subtract-zero", x - 0, x),
      equation("multiply-by-one", x * 1, x),
      equation("divide-by-one", x / 1, x),
      equation("double-negation", op("neg", op("neg", x)), x),
      equation("maximum-of-nothing", op("maximum", x, -INFINITY), x),
      equation("minimum-of-nothing", op("minimum", x, INFINITY), x),

      equation("first-power", op("pow", x, 1), x),
      equation("square", op("pow", x, 2), x * x),
      equation("cube", op("pow", x, 3), x * x * x),
      for_floats("square-root", op("pow", x, 0.5), op("sqrt", x)),
      for_floats("inverse-root", op("pow", x, -0.5), op("rsqrt", x)),
      for_floats("inverse", op("pow", x, -1), op("reciprocal", x)),
      for_floats("one-over", 1 / x, op("reciprocal", x)),
      equation("one-over-root", op("reciprocal", op("sqrt", x)), op("rsqrt", x)),

      rule("wide-log-softmax", x - op("log", y.is(op("reduce_sum", op("exp", x)))), widen_log_softmax),

      equation("double-not", op("not", op("not", x)), x),
      equation("and-true", op("and", x, 1), x),
      equation("and-false", op("and", x, 0), 0),
      equation("or-false", op("or", x, 0), x),
      equation("or-true", op("or", x, 1), 1),
      equation("where-true", op("where", 1, x, y), x),
      equation("where-false", op("where", 0, x, y), y),
      equation("where-alike", op("where", c, x, x), x),
      equation("where-not", op("where", op("not", c), x, y), op("where", c, y, x)),
      compared_truth("equal", 0, false),
      compared_truth("equal", 1, true),
      compared_truth("not_equal", 0, true),
      compared_truth("greater", 0, true),

      equation("same-cast", op("cast", x), x),
      rule("cast-twice", op("cast", y.is(op("cast", x))), skip_cast),
  };
}

}  // namespace tessel
