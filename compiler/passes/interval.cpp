#include "compiler/passes/interval.h"

#include <algorithm>

namespace tessel {
namespace {

using In = std::span<const Interval>;

Interval truth(bool surely, bool possibly) { return {surely ? 1.0 : 0.0, possibly ? 1.0 : 0.0}; }
Interval truth(Interval x) { return truth(x.low > 0 || x.high < 0, x != Interval::point(0)); }
Interval negation(Interval x) { return {1 - truth(x).high, 1 - truth(x).low}; }
Interval minus(Interval x) { return {-x.high, -x.low}; }
Interval less(Interval a, Interval b) { return truth(a.high < b.low, a.low < b.high); }
Interval equal(Interval a, Interval b) { return truth(a.is_point() && a == b, a.low <= b.high && b.low <= a.high); }

template <class Operation>
Interval corners(Interval a, Interval b, Operation operation) {
  Interval result = Interval::empty();
  for (const double x : {a.low, a.high})
    for (const double y : {b.low, b.high}) result = result.joined(Interval::point(operation(x, y)));
  return result;
}

Interval sum(Interval a, Interval b) {
  // Only +inf could undo this, and that gives NaN whatever is decided here.
  if (a.high == -INFINITY || b.high == -INFINITY) return Interval::point(-INFINITY);
  return Interval::point(a.low + b.low).joined(Interval::point(a.high + b.high));
}

Interval select(In x) {
  const Interval condition = truth(x[0]);
  return condition.low == 1 ? x[1] : condition.high == 0 ? x[2] : x[1].joined(x[2]);
}

Interval larger(Interval a, Interval b) { return {std::max(a.low, b.low), std::max(a.high, b.high)}; }
Interval smaller(Interval a, Interval b) { return minus(larger(minus(a), minus(b))); }

const std::pair<OpType, IntervalRule> kRules[] = {
    {ops::cast, [](In x) { return x[0]; }},
    {ops::neg, [](In x) { return minus(x[0]); }},
    {ops::abs, [](In x) { return larger(larger(x[0], minus(x[0])), Interval::point(0)); }},
    {ops::add, [](In x) { return sum(x[0], x[1]); }},
    {ops::sub, [](In x) { return sum(x[0], minus(x[1])); }},
    {ops::mul, [](In x) { return corners(x[0], x[1], std::multiplies()); }},
    {ops::div, [](In x) { return truth(x[1]).low == 1 ? corners(x[0], x[1], std::divides()) : Interval(); }},
    {ops::maximum, [](In x) { return larger(x[0], x[1]); }},
    {ops::minimum, [](In x) { return smaller(x[0], x[1]); }},
    {ops::where, select},
    {ops::not_, [](In x) { return negation(x[0]); }},
    {ops::and_, [](In x) { return smaller(truth(x[0]), truth(x[1])); }},
    {ops::or_, [](In x) { return larger(truth(x[0]), truth(x[1])); }},
    {ops::xor_, [](In x) { return negation(equal(truth(x[0]), truth(x[1]))); }},
    {ops::equal, [](In x) { return equal(x[0], x[1]); }},
    {ops::not_equal, [](In x) { return negation(equal(x[0], x[1])); }},
    {ops::less, [](In x) { return less(x[0], x[1]); }},
    {ops::greater, [](In x) { return less(x[1], x[0]); }},
    {ops::less_equal, [](In x) { return negation(less(x[1], x[0])); }},
    {ops::greater_equal, [](In x) { return negation(less(x[0], x[1])); }},
};

}  // namespace

IntervalRule interval_rule(OpType op) {
  const auto* found = std::ranges::find(kRules, op, [](const auto& rule) { return rule.first; });
  return found == std::end(kRules) ? nullptr : found->second;
}

Interval stored_as(Interval interval, DType dtype) {
  if (dtype == DType::Bool) return truth(interval);
  if (dtype == DType::F32) return {static_cast<float>(interval.low), static_cast<float>(interval.high)};
  if (is_float(dtype))
    return {Tensor::scalar(dtype, interval.low).reals()[0], Tensor::scalar(dtype, interval.high).reals()[0]};
  // Positions in 32 bits or more are taken not to wrap around.
  const bool may_wrap =
      (element_bytes(dtype) < 4 && (interval.low < 0 || interval.high > 1)) || (!is_signed(dtype) && interval.low < 0);
  const bool too_large = std::ranges::any_of(std::array{interval.low, interval.high}, [](double bound) {
    return std::isfinite(bound) && std::abs(bound) > INT32_MAX;
  });
  return may_wrap || too_large ? Interval() : Interval{std::trunc(interval.low), std::trunc(interval.high)};
}

}  // namespace tessel
