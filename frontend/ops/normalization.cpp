// Normalisations, with those that ONNX Runtime's optimiser writes.

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

Value normalize(OpType op, Value x, double epsilon, Value weight = {}, Value bias = {}) {
  return emit(op, {x, weight, bias}, {{attr::epsilon, epsilon}});
}

Value mean_square(Value x, const Ints& axes) { return reduce(ops::reduce_mean, x * x, axes); }

/// The mean and the inverse standard deviation, which only training reads.
Values statistics(Value x, const Ints& axes, double epsilon, bool centred) {
  x = cast(x, DType::F32);
  const Value mean = reduce(ops::reduce_mean, x, axes);
  return {mean, emit(ops::rsqrt, {mean_square(centred ? x - mean : x, axes) + epsilon})};
}

Values trailing_norm(Node& n, OpType op) {
  const Value x = n.input(), weight = n.input(1), bias = n.optional(2);
  const int64_t axis = n.axis(x.rank(), -1);
  const double epsilon = n.real("epsilon", 1e-5);
  const Shape inner(x.shape().begin() + axis, x.shape().end());
  const auto same_for_all_rows = [&](Value p) {
    return !p || broadcasts_to(p.shape(), padded_to_rank(inner, x.rank()));
  };
  const auto as_row = [&](Value p) { return p ? fit(broadcast(p, broadcast_shapes(p.shape(), inner)), {-1}) : p; };

  const Value rows = regroup(x, axis, x.rank(), {-1});
  const Value y = same_for_all_rows(weight) && same_for_all_rows(bias)
                      ? reshape(normalize(op, rows, epsilon, as_row(weight), as_row(bias)), x.shape())
                      : plus(reshape(normalize(op, rows, epsilon), x.shape()) * weight, bias);
  const bool centred = op == ops::layer_norm;
  Values results{centred ? y : cast(y, weight.dtype())};
  if (n.wants(1) || n.wants(2)) {
    const Values moments = statistics(x, int_range(axis, x.rank()), epsilon, centred);
    results.insert(results.end(), moments.begin() + (centred ? 0 : 1), moments.end());
  }
  return results;
}

Values skip_norm(Node& n, OpType op, Value beta, Value bias) {
  const double epsilon = n.real("epsilon", 1e-12);
  const Value sum = plus(n.input(0), bias) + n.input(1);
  const Values moments = n.wants(1) || n.wants(2) ? statistics(sum, {-1}, epsilon, op == ops::layer_norm) : Values(2);
  return {normalize(op, sum, epsilon, n.input(2), beta), moments[0], moments[1], sum};
}

Values embed_layer_norm(Node& n) {
  const Value ids = n.input(0);
  require_rank(ids, 2);
  Value sum = gather(n.input(2), ids, 0) +
              (n.optional(8) ? gather(n.input(3), n.input(8), 0) : slice(n.input(3), 0, 0, ids.dim(1)));
  if (n.optional(1)) sum = sum + gather(n.input(4), n.input(1), 0);
  const Value lengths =
      n.optional(7) ? squeeze(reduce(ops::reduce_sum, n.input(7), {1}), 1) : filled(ids, {ids.dim(0)}, 0);
  return {normalize(ops::layer_norm, sum, n.real("epsilon", 1e-12), n.input(5), n.input(6)), lengths, sum};
}

Value per_channel(Value parameter, Value x) {
  return parameter.rank() == 1 ? regroup(parameter, 1, 1, Shape(std::max<int64_t>(x.rank() - 2, 0), 1)) : parameter;
}

/// Before opset 21, GroupNormalization has one scale and bias for each group rather than each channel.
Value group_norm(Value x, int64_t groups, double epsilon, Value scale, Value bias) {
  const Value y = reshape(normalize(ops::layer_norm, regroup(x, 1, x.rank(), {groups, -1}), epsilon), x.shape());
  const auto spread = [&](Value p) {
    return per_channel(p.dim(0) == groups ? repeat_each(p, 0, x.dim(1) / groups) : p, x);
  };
  return y * spread(scale) + spread(bias);
}

Value ort_group_norm(Node& n) {
  const bool channels_last = n.flag("channels_last", true);
  const Value x = channels_last ? move_axis(n.input(), -1, 1) : n.input();
  Value y = group_norm(x, n.count("groups"), n.real("epsilon", 1e-5), n.input(1), n.input(2));
  if (n.flag("activation")) y = emit(ops::silu, {y});
  return channels_last ? move_axis(y, 1, -1) : y;
}

Values batch_norm(Node& n) {
  const Value x = n.input();
  Value mean = widened(n.input(3)), variance = widened(n.input(4));
  Values results(1);
  if (n.flag("training_mode")) {
    Ints axes = int_range(0, x.rank());
    std::erase(axes, 1);
    const Value centre = reduce(ops::reduce_mean, widened(x), axes);
    const double momentum = n.real("momentum", 0.9);
    const auto update = [&](Value& running, Value current) {
      results.push_back(cast(running * momentum + fit(current, {-1}) * (1 - momentum), n.input(3).dtype()));
      running = fit(current, {-1});
    };
    update(mean, centre);
    update(variance, mean_square(widened(x) - centre, axes));
  }
  const Value factor = widened(n.input(1)) / emit(ops::sqrt, {variance + n.real("epsilon", 1e-5)});
  const Value offset = widened(n.input(2)) - mean * factor;
  results[0] = x * per_channel(cast(factor, x.dtype()), x) + per_channel(cast(offset, x.dtype()), x);
  return results;
}

Value local_response_norm(Node& n) {
  const Value x = widened(n.input());
  const int64_t size = unrolled(n.count("size"));
  const Value squares = pad(x * x, 1, (size - 1) / 2, size / 2);
  Value sum = slice(squares, 1, 0, x.dim(1));
  for (int64_t i = 1; i < size; ++i) sum = sum + slice(squares, 1, i, x.dim(1));
  const Value base = sum * (n.real("alpha", 1e-4) / size) + n.real("bias", 1);
  return cast(x / apply(ops::pow, base, n.real("beta", 0.75)), n.input().dtype());
}

Value mean_variance_norm(Node& n) {
  const Value x = widened(n.input());
  Ints axes = n.ints("axes", Ints{0, 2, 3});
  if (axes.empty()) axes = int_range(0, x.rank());
  const Value centred = x - reduce(ops::reduce_mean, x, axes);
  return cast(centred / (emit(ops::sqrt, {mean_square(centred, axes)}) + n.real("epsilon", 1e-9)), n.input().dtype());
}

}  // namespace

Converters normalization_converters() {
  return {
      {"BatchNormalization", batch_norm},
      {"GroupNormalization",
       [](Node& n) {
         return group_norm(n.input(), n.count("num_groups"), n.real("epsilon", 1e-5), n.input(1), n.input(2));
       }},
      {"InstanceNormalization",
       [](Node& n) {
         return group_norm(n.input(), n.input().dim(1), n.real("epsilon", 1e-5), n.input(1), n.input(2));
       }},
      {"LayerNormalization", [](Node& n) { return trailing_norm(n, ops::layer_norm); }},
      {"LRN", local_response_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"RMSNormalization", [](Node& n) { return trailing_norm(n, ops::rms_norm); }},
      {"SimplifiedLayerNormalization", [](Node& n) { return trailing_norm(n, ops::rms_norm); }},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
      {"com.microsoft.GroupNorm", ort_group_norm},
      {"com.microsoft.SkipLayerNormalization",
       [](Node& n) { return skip_norm(n, ops::layer_norm, n.optional(3), n.optional(4)); }},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       [](Node& n) { return skip_norm(n, ops::rms_norm, {}, n.optional(3)); }},
  };
}

}  // namespace tessel::frontend
