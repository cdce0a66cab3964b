// Reductions, running sums and softmax.

#include <algorithm>

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

using Reduction = Value (*)(Value, const Ints& axes);

Value without_axes(Value x, Ints axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::contains(axes, axis)) shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

Converter reduction(std::string_view onnx, Reduction formula) {
  return {onnx, [formula](Node& n) {
            const Value x = n.input();
            Ints axes = n.list("axes", 1).value_or(Ints());
            if (axes.empty() && !n.flag("noop_with_empty_axes")) axes = int_range(0, x.rank());
            const Value result = cast(formula(x, axes), x.dtype());
            return n.flag("keepdims", true) ? result : without_axes(result, axes);
          }};
}

Value sum(Value x, const Ints& axes) { return reduce(ops::reduce_sum, x, axes); }

Value p_norm(Value x, const Ints& axes, double p) {
  x = widened(x);
  if (p == 1) return sum(emit(ops::abs, {x}), axes);
  if (p == 2) return emit(ops::sqrt, {sum(x * x, axes)});
  return apply(ops::pow, sum(apply(ops::pow, emit(ops::abs, {x}), p), axes), 1 / p);
}

/// The maximum that keeps `exp` from overflowing; 0 where it is infinite, since infinity minus itself is NaN.
Value finite_or_zero(Value maximum) { return where(emit(ops::isinf, {maximum}), scalar_like(maximum, 0), maximum); }

Value log_sum_exp(Value x, const Ints& axes) {
  x = widened(x);
  const Value shift = finite_or_zero(reduce(ops::reduce_max, x, axes));
  return emit(ops::log, {sum(emit(ops::exp, {x - shift}), axes)}) + shift;
}

Value arg_extreme(Node& n, OpType op) {
  const int64_t axis = n.axis(n.input().rank(), 0);
  const Value index = emit(op, {n.input()}, {{attr::axis, axis}, {attr::last, n.flag("select_last_index")}});
  return n.flag("keepdims", true) ? index : squeeze(index, axis);
}

Values top_k(Node& n) {
  const int64_t k = n.has("k") ? n.integer("k") : n.constant_integer(1);
  const Attributes attrs{
      {attr::axis, n.axis(n.input().rank(), -1)}, {attr::k, k}, {attr::largest, n.flag("largest", true)}};
  return emit(ops::topk, {n.input()}, attrs).op()->results();
}

/// Moves the elements along an axis towards its end.
Value shifted(Value x, int64_t axis, int64_t distance, double fill) {
  return slice(pad(x, axis, distance, 0, fill), axis, 0, x.dim(axis));
}

/// The running results of an associative op, in a logarithmic number of steps.
Value prefixes(Value x, int64_t axis, double identity, Value (*combine)(Value, Value)) {
  for (int64_t distance = 1; distance < x.dim(axis); distance *= 2)
    x = combine(x, shifted(x, axis, distance, identity));
  return x;
}

Value cumulative(Node& n, double identity, Value (*inclusive)(Value, int64_t axis)) {
  const int64_t axis = normalize_axis(n.constant_integer(1), n.input().rank());
  const auto directed = [&](Value x) { return n.flag("reverse") ? reverse(x, axis) : x; };
  return directed(inclusive(shifted(directed(n.input()), axis, n.flag("exclusive") ? 1 : 0, identity), axis));
}

Value running_sum(Value x, int64_t axis) { return emit(ops::cumsum, {x}, {{attr::axis, axis}}); }
Value running_product(Value x, int64_t axis) {
  return prefixes(x, axis, 1, [](Value a, Value b) { return a * b; });
}

Value log_add_exp(Value a, Value b) {
  const Value larger = maximum(a, b);
  return where(emit(ops::isinf, {larger}), larger, larger + emit(ops::softplus, {minimum(a, b) - larger}));
}

Value log_cum_sum_exp(Node& n) {
  const Value x = n.input();
  return cast(prefixes(widened(x), n.axis(x.rank(), 0), -INFINITY, log_add_exp), x.dtype());
}

/// Before opset 13, all axes from `axis` on count as one.
Converter over_one_axis(std::string_view onnx, Value (*formula)(Value, int64_t axis)) {
  return {onnx, [formula](Node& n) {
            const Value x = n.input();
            const int64_t axis = n.axis(x.rank(), n.opset() >= 13 ? -1 : 1);
            return reshape(formula(n.opset() >= 13 ? x : regroup(x, axis, x.rank(), {-1}), axis), x.shape());
          }};
}

Value log_softmax(Value x, int64_t axis) {
  const Value centred = widened(x) - reduce(ops::reduce_max, widened(x), {axis});
  return cast(centred - emit(ops::log, {sum(emit(ops::exp, {centred}), {axis})}), x.dtype());
}

Value hardmax(Value x, int64_t axis) {
  return cast(emit(ops::equal, {positions(x, axis), emit(ops::argmax, {x}, {{attr::axis, axis}})}), x.dtype());
}

Value bias_softmax(Node& n) {
  const Value x = n.input();
  const int64_t axis = n.axis(x.rank(), 1), width = extent(x, axis);
  const Value bias = fit(n.input(1), {-1, width});
  const Value scores = n.flag("is_inner_broadcast") ? fit(x, {bias.dim(0), -1, width}) + unsqueeze(bias, 1)
                                                    : fit(x, {-1, bias.dim(0), width}) + bias;
  return reshape(softmax(scores, -1), x.shape());
}

Ints spatial_axes(Value x) { return int_range(std::min<int64_t>(2, x.rank()), x.rank()); }

Value lp_normalization(Node& n) {
  const Value x = n.input(), norm = p_norm(x, {n.integer("axis", -1)}, n.count("p", 2));
  return cast(where(apply(ops::equal, norm, 0), scalar_like(norm, 0), widened(x) / norm), x.dtype());
}

}  // namespace

Converters reduction_converters() {
  return {
      reduction("ReduceL1", [](Value x, const Ints& axes) { return sum(emit(ops::abs, {x}), axes); }),
      reduction("ReduceL2", [](Value x, const Ints& axes) { return p_norm(x, axes, 2); }),
      reduction("ReduceLogSum", [](Value x, const Ints& axes) { return emit(ops::log, {sum(widened(x), axes)}); }),
      reduction("ReduceLogSumExp", log_sum_exp),
      reduction("ReduceMax", [](Value x, const Ints& axes) { return reduce(ops::reduce_max, x, axes); }),
      reduction("ReduceMean", [](Value x, const Ints& axes) { return reduce(ops::reduce_mean, x, axes); }),
      reduction("ReduceMin", [](Value x, const Ints& axes) { return reduce(ops::reduce_min, x, axes); }),
      reduction("ReduceProd", [](Value x, const Ints& axes) { return reduce(ops::reduce_prod, x, axes); }),
      reduction("ReduceSum", sum),
      reduction("ReduceSumSquare", [](Value x, const Ints& axes) { return sum(x * x, axes); }),

      {"GlobalAveragePool", [](Node& n) { return reduce(ops::reduce_mean, n.input(), spatial_axes(n.input())); }},
      {"GlobalMaxPool", [](Node& n) { return reduce(ops::reduce_max, n.input(), spatial_axes(n.input())); }},
      {"GlobalLpPool",
       [](Node& n) { return cast(p_norm(n.input(), spatial_axes(n.input()), n.count("p", 2)), n.input().dtype()); }},
      {"LpNormalization", lp_normalization},

      {"ArgMax", [](Node& n) { return arg_extreme(n, ops::argmax); }},
      {"ArgMin", [](Node& n) { return arg_extreme(n, ops::argmin); }},
      {"TopK", top_k},
      {"CumSum", [](Node& n) { return cumulative(n, 0, running_sum); }},
      {"CumProd", [](Node& n) { return cumulative(n, 1, running_product); }},
      {"LogCumSumExp", log_cum_sum_exp},

      over_one_axis("Softmax", softmax),
      over_one_axis("LogSoftmax", log_softmax),
      over_one_axis("Hardmax", hardmax),
      {"com.microsoft.BiasSoftmax", bias_softmax},
  };
}

}  // namespace tessel::frontend
