#include "compiler/passes/ranges.h"

#include "compiler/ops/kinds.h"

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

Interval apply(std::string_view op, Interval a, Interval b = {}) { return interval_rule(op)(std::array{a, b}); }

Interval of_function(std::string_view name, Interval x) {
  if (name == "sin" || name == "cos" || name == "tanh" || name == "erf" || name == "sign") return {-1, 1};
  if (name == "sigmoid" || name == "hardsigmoid") return {0, 1};
  if (name == "relu") return apply("maximum", x, Interval::point(0));
  if (name == "relu6") return {0, 6};
  if (name == "floor" || name == "ceil" || name == "round") return {std::floor(x.low), std::ceil(x.high)};
  if (name == "exp") return {std::exp(x.low), std::exp(x.high)};
  if (name == "log" && x.low >= 0) return {std::log(x.low), std::log(x.high)};
  if (name == "sqrt") return {std::sqrt(std::max(x.low, 0.0)), std::sqrt(std::max(x.high, 0.0))};
  if (name == "reciprocal") return apply("div", Interval::point(1), x);
  if (name == "softplus") return {0, std::max(x.high, 0.0) + 1};
  if (name == "gelu" || name == "gelu_tanh" || name == "silu" || name == "hardswish")
    return {-1, std::max(x.high, 0.0)};
  return name == "bit_not" ? Interval{-x.high - 1, -x.low - 1} : Interval();
}

Interval of_bits(std::string_view name, Interval a, Interval b) {
  if (name == "shift_left") return b.low < 0 ? Interval() : apply("mul", a, {std::exp2(b.low), std::exp2(b.high)});
  if (name == "shift_right") return a.joined(Interval::point(0));
  if (name == "bit_and" && std::max(a.low, b.low) >= 0)
    return {0, std::min(a.low >= 0 ? a.high : INFINITY, b.low >= 0 ? b.high : INFINITY)};
  const double next_power = std::exp2(std::ilogb(std::max({magnitude(a), magnitude(b), 1.0})) + 1);
  return {std::min(a.low, b.low) >= 0 ? 0 : -next_power, next_power - 1};
}

Interval of_remainder(const Op& op, Interval x, Interval divisor) {
  const double most = magnitude(divisor) - (is_float(op.result().dtype()) ? 0 : 1);
  const Interval signs = op.is("mod") ? divisor : x;
  return {signs.low < 0 ? -most : 0, signs.high > 0 ? most : 0};
}

}  // namespace

Ranges::Ranges(const Block& block) {
  for (const Op* op : block.ops()) {
    if (op->weight || op->results().empty()) continue;
    known_[op->result()] = as_stored(compute(*op), op->result().dtype());
    if (op->is("topk")) known_[op->result(1)] = {0, op->operand(0).dim(op->attrs.integer("axis")) - 1.0};
  }
}

Interval Ranges::of(Value value) const {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  return value.weight() ? known_[value] = range_of_constant(value) : range_of_dtype(value.dtype());
}

bool Ranges::fits(Value value, DType dtype) const { return contains(range_of_dtype(dtype), of(value)); }

bool Ranges::indexes(Value value, int64_t size) const { return contains({-1.0 * size, size - 1.0}, of(value)); }

Interval Ranges::elementwise(const Op& op) const {
  if (op.attrs.has("scalar") || op.attrs.has("activation")) return {};
  std::vector<Interval> in;
  for (Value x : op.operands()) in.push_back(of(x));
  if (op.is("mul") && op.operand(0) == op.operand(1)) in[0] = in[1] = apply("abs", in[0]);
  if (op.is("div") && is_integer(op.result().dtype()) && least_magnitude(in[1]) == 0)
    return {-magnitude(in[0]), magnitude(in[0])};
  if (const IntervalRule rule = interval_rule(op.name())) return rule(in);
  if (in.size() == 1) return of_function(op.name(), in[0]);
  if (is_any(op, {"mod", "fmod"})) return of_remainder(op, in[0], in[1]);
  const bool on_bits = is_any(op, {"bit_and", "bit_or", "bit_xor", "shift_left", "shift_right"});
  return on_bits ? of_bits(op.name(), in[0], in[1]) : Interval();
}

Interval Ranges::compute(const Op& op) const {
  if (op.def->has(OpDef::kElementwise)) return elementwise(op);
  if (op.is("iota")) return {0, op.attrs.integer("size") - 1.0};
  if (op.is("softmax")) return {0, 1};
  if (op.is("checked_index")) return {0, of(op.operand(1)).high - 1};
  const Value x = op.operand(0);
  if (!x || x.elements() == 0 || op.result().elements() == 0) return {};
  if (is_any(op, {"argmax", "argmin"})) return {0, x.dim(op.attrs.integer("axis")) - 1.0};
  if (op.is("cumsum")) return apply("mul", of(x), {1, 1.0 * x.dim(op.attrs.integer("axis"))});
  if (op.is("reduce_sum")) return apply("mul", of(x), Interval::point(1.0 * x.elements() / op.result().elements()));
  if (op.is("pad")) return of(x).joined(Interval::point(op.attrs.real("value", 0)));
  if (op.is("avg_pool2d")) return of(x).joined(Interval::point(0));
  if (!moves_data(op) && !is_reduction(op) && !is_gather(op) && !is_any(op, {"topk", "max_pool2d"})) return {};
  Interval range = of(x);
  if (op.is("concat"))
    for (Value part : op.operands()) range = range.joined(of(part));
  return range;
}

}  // namespace tessel
