#include "compiler/passes/ranges.h"

#include "compiler/ir/ir.h"

namespace tessel {
namespace {

constexpr int64_t kMostReadElements = 1 << 16;
constexpr int64_t kNarrowTable = 32;

Interval range_of_dtype(DType dtype) {
  if (is_float(dtype)) return {};
  if (dtype == DType::Bool) return {0, 1};
  const double count = std::exp2(8 * element_bytes(dtype));
  return is_signed(dtype) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

bool contains(Interval outer, Interval inner) { return outer.low <= inner.low && inner.high <= outer.high; }

/// Integers that leave their dtype's range wrap around, and may then be anything.
Interval as_stored(Interval x, DType dtype) {
  if (is_float(dtype)) return stored_as(x, dtype);
  if (dtype == DType::Bool) return {0, 1};
  const Interval whole{std::trunc(x.low), std::trunc(x.high)};
  return contains(range_of_dtype(dtype), whole) ? whole : range_of_dtype(dtype);
}

Interval range_of_constant(Value x) {
  const bool may_be_wide = is_integer(x.dtype()) && element_bytes(x.dtype()) >= 4;
  if (x.elements() == 0) return Interval::point(0);
  // Labels and coordinates come in lists and narrow tables. A wide one holds weights or embeddings.
  const bool is_list = x.rank() <= 3 && (x.rank() == 0 || x.dim(-1) < kNarrowTable || x.dim(-1) == x.elements());
  if (x.elements() > kMostReadElements && !may_be_wide && !is_list) return range_of_dtype(x.dtype());
  Interval range = Interval::empty();
  for (const double number : read_weight(x.weight()).reals()) range = range.joined(Interval::point(number));
  return range;
}

Interval apply(OpType op, Interval a, Interval b = {}) { return interval_rule(op)(std::array{a, b}); }

Interval of_function(OpType name, Interval x) {
  if (name.is(ops::sin, ops::cos) || name.is(ops::tanh, ops::erf, ops::sign)) return {-1, 1};
  if (name.is(ops::sigmoid, ops::hardsigmoid)) return {0, 1};
  if (name == ops::relu) return apply(ops::maximum, x, Interval::point(0));
  if (name == ops::relu6) return {0, 6};
  if (name.is(ops::floor, ops::ceil, ops::round)) return {std::floor(x.low), std::ceil(x.high)};
  if (name == ops::exp) return {std::exp(x.low), std::exp(x.high)};
  if (name == ops::log && x.low >= 0) return {std::log(x.low), std::log(x.high)};
  if (name == ops::sqrt) return {std::sqrt(std::max(x.low, 0.0)), std::sqrt(std::max(x.high, 0.0))};
  if (name == ops::reciprocal) return apply(ops::div, Interval::point(1), x);
  if (name == ops::softplus) return {0, std::max(x.high, 0.0) + 1};
  if (name.is(ops::gelu, ops::gelu_tanh) || name.is(ops::silu, ops::hardswish)) return {-1, std::max(x.high, 0.0)};
  return name == ops::bit_not ? Interval{-x.high - 1, -x.low - 1} : Interval();
}

Interval of_bits(OpType name, Interval a, Interval b) {
  if (name == ops::shift_left)
    return b.low < 0 ? Interval() : apply(ops::mul, a, {std::exp2(b.low), std::exp2(b.high)});
  if (name == ops::shift_right) return a.joined(Interval::point(0));
  if (name == ops::bit_and && std::max(a.low, b.low) >= 0)
    return {0, std::min(a.low >= 0 ? a.high : INFINITY, b.low >= 0 ? b.high : INFINITY)};
  const double next_power = std::exp2(std::ilogb(std::max({magnitude(a), magnitude(b), 1.0})) + 1);
  return {std::min(a.low, b.low) >= 0 ? 0 : -next_power, next_power - 1};
}

Interval of_remainder(const Op& op, Interval x, Interval divisor) {
  const double most = magnitude(divisor) - (is_float(op.result().dtype()) ? 0 : 1);
  const Interval signs = op.is(ops::mod) ? divisor : x;
  return {signs.low < 0 ? -most : 0, signs.high > 0 ? most : 0};
}

}  // namespace

Ranges::Ranges(const Block& block) {
  for (const Op* op : block.ops()) {
    if (op->weight || op->results().empty()) continue;
    known_[op->result()] = as_stored(compute(*op), op->result().dtype());
    if (op->is(ops::topk)) known_[op->result(1)] = {0, op->operand(0).dim(op->attrs[attr::axis]) - 1.0};
  }
}

Interval Ranges::of(Value value) const {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  return value.weight() ? known_[value] = range_of_constant(value) : range_of_dtype(value.dtype());
}

bool Ranges::fits(Value value, DType dtype) const { return contains(range_of_dtype(dtype), of(value)); }

bool Ranges::indexes(Value value, int64_t size) const { return contains({-1.0 * size, size - 1.0}, of(value)); }

Interval Ranges::elementwise(const Op& op) const {
  if (op.attrs.has(attr::scalar) || op.attrs.has(attr::activation)) return {};
  std::vector<Interval> in;
  for (Value x : op.operands()) in.push_back(of(x));
  if (op.is(ops::mul) && op.operand(0) == op.operand(1)) in[0] = in[1] = apply(ops::abs, in[0]);
  if (op.is(ops::div) && is_integer(op.result().dtype()) && least_magnitude(in[1]) == 0)
    return {-magnitude(in[0]), magnitude(in[0])};
  if (const IntervalRule rule = interval_rule(op.def)) return rule(in);
  if (in.size() == 1) return of_function(op.def, in[0]);
  if (op.is(ops::mod, ops::fmod)) return of_remainder(op, in[0], in[1]);
  const bool on_bits = op.is(ops::bit_and, ops::bit_or, ops::bit_xor, ops::shift_left, ops::shift_right);
  return on_bits ? of_bits(op.def, in[0], in[1]) : Interval();
}

Interval Ranges::compute(const Op& op) const {
  if (op.has(OpDef::kElementwise)) return elementwise(op);
  if (op.is(ops::iota)) return {0, op.attrs[attr::size] - 1.0};
  if (op.is(ops::softmax)) return {0, 1};
  if (op.is(ops::checked_index)) return {0, of(op.operand(1)).high - 1};
  const Value x = op.operand(0);
  if (!x || x.elements() == 0 || op.result().elements() == 0) return {};
  if (op.is(ops::argmax, ops::argmin)) return {0, x.dim(op.attrs[attr::axis]) - 1.0};
  if (op.is(ops::cumsum)) return apply(ops::mul, of(x), {1, 1.0 * x.dim(op.attrs[attr::axis])});
  if (op.is(ops::reduce_sum))
    return apply(ops::mul, of(x), Interval::point(1.0 * x.elements() / op.result().elements()));
  if (op.is(ops::pad)) return of(x).joined(Interval::point(op.attrs[attr::value]));
  if (op.is(ops::avg_pool2d)) return of(x).joined(Interval::point(0));
  if (!moves_data(op) && !is_reduction(op) && !is_gather(op) && !op.is(ops::topk, ops::max_pool2d)) return {};
  Interval range = of(x);
  if (op.is(ops::concat))
    for (Value part : op.operands()) range = range.joined(of(part));
  return range;
}

}  // namespace tessel
