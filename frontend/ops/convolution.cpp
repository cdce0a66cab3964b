// Convolutions and pools.

#include <algorithm>
#include <utility>

#include "frontend/ops/activations.h"
#include "frontend/ops/converters.h"
#include "frontend/ops/window.h"

namespace tessel::frontend {
namespace {

Value conv_transpose(Node& n) {
  const Value x = n.input(0), weight = n.input(1);
  const Shape image = spatial_shape(x);
  Window window(n, image, spatial_shape(weight));
  Ints extra = n.ints("output_padding", Ints(window.rank(), 0));
  const Ints wanted = n.ints("output_shape", Ints());
  require(extra.size() == window.rank() && (wanted.empty() || wanted.size() >= window.rank()),
          "its output_padding or output_shape does not fit {}", x.type());
  for (size_t i = 0; i < window.rank() && (!wanted.empty() || n.text("auto_pad", "").starts_with("SAME")); ++i) {
    const int64_t size = wanted.empty() ? image[i] * window.strides[i] : wanted[wanted.size() - window.rank() + i];
    const int64_t excess = (image[i] - 1) * window.strides[i] + window.span(i) + extra[i] - size;
    window.share_padding(n, i, std::max<int64_t>(excess, 0));
    extra[i] += std::max<int64_t>(-excess, 0);
  }
  return emit(ops::conv_transpose, {x, weight, n.optional(2)},
              window.attributes().with({attr::groups, n.count("group", 1)}).with({attr::output_padding, extra}));
}

Value fused_conv(Node& n) {
  const Value y = plus(convolve(n, n.input(0), n.input(1), n.optional(2)), n.optional(3));
  const std::vector<double> parameters = n.reals("activation_params");
  if (n.text("activation", "") == "Clip" && parameters.size() == 2) return clamp(y, parameters[0], parameters[1]);
  return n.has("activation") ? activation(n.text("activation"), parameters)(y) : y;
}

Values causal_conv_with_state(Node& n) {
  const Value x = n.input(0), weight = n.input(1);
  const int64_t dilation = n.count("dilation", 1), history = (weight.dim(2) - 1) * dilation, length = x.dim(2);
  const Value padded = n.optional(3) ? concat({n.input(3), x}, 2) : pad(x, 2, history, 0);
  const Attributes attrs{{attr::strides, Ints{1}},
                         {attr::dilations, Ints{dilation}},
                         {attr::groups, x.dim(1)},
                         {attr::pads_before, Ints{0}},
                         {attr::pads_after, Ints{0}}};
  Value y = length == 0 ? widened(x) : emit(ops::conv, {widened(padded), weight, n.optional(2)}, attrs);
  if (n.choice("activation", {"none", "silu", "swish"}) != "none") y = emit(ops::silu, {y});
  return {cast(y, x.dtype()), slice(padded, 2, length, history)};
}

Window pool_window(Node& n) { return {n, spatial_shape(n.input()), n.ints("kernel_shape")}; }

/// `x` padded just as far as the windows of a result of these spatial sizes reach.
Value padded_for(Value x, const Window& window, const Shape& result, double fill) {
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    x = pad(x, 2 + i, window.before[i], 0, fill);
    x = resize_axis(x, 2 + i, (result[i] - 1) * window.strides[i] + window.span(i), fill);
  }
  return x;
}

/// For each position in the kernel, in order, what lies under it in every window.
Values taps(Value x, const Window& window, const Shape& result, double fill) {
  check_shape(window.kernel);
  unrolled(element_count(window.kernel));
  Values parts{padded_for(x, window, result, fill)};
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    for (Value part : std::exchange(parts, {})) {
      for (int64_t k = 0; k < window.kernel[i]; ++k) {
        parts.push_back(slice(part, 2 + i, k * window.dilations[i], result[i], window.strides[i]));
      }
    }
  }
  return parts;
}

Values max_pool(Node& n) {
  const Value x = n.input();
  const Window window = pool_window(n);
  const Value y = emit(ops::max_pool, {x}, pool_attributes(n, window));
  if (!n.wants(1)) return {y};

  Ints order = int_range(0, x.rank());
  if (n.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  const Value numbers = transpose(reshape(iota(x, x.elements()), permuted(x.shape(), order)), order);
  const Values values = taps(x, window, spatial_shape(y), 0), indices = taps(numbers, window, spatial_shape(y), -1);
  Value found = filled(numbers, y.shape(), -1);
  for (size_t i = 0; i < values.size(); ++i) {
    found = where(emit(ops::and_, {apply(ops::less, found, 0), emit(ops::equal, {values[i], y})}), indices[i], found);
  }
  return {y, found};
}

Value lp_pool(Node& n) {
  const double p = n.count("p", 2);
  Window window = pool_window(n);
  const Shape result = spatial_shape(emit(ops::avg_pool, {n.input()}, pool_attributes(n, window)));
  const Value powers = padded_for(apply(ops::pow, emit(ops::abs, {widened(n.input())}), p), window, result, 0);
  window.before = window.after = Ints(window.rank(), 0);
  const Value sums = emit(ops::avg_pool, {powers}, pool_attributes(n, window)) * element_count(window.kernel);
  return cast(apply(ops::pow, sums, 1 / p), n.input().dtype());
}

Value max_unpool(Node& n) {
  const Value x = n.input();
  const Window window = pool_window(n);
  Shape shape = x.shape();
  for (size_t i = 0; i < window.rank(); ++i) {
    shape[2 + i] = (shape[2 + i] - 1) * window.strides[i] + window.kernel[i] - window.before[i] - window.after[i];
  }
  const Shape wanted = n.optional(2) ? n.constant_ints(2) : shape;
  const Value zeros = fit(filled(x, wanted, 0), {-1});
  return reshape(scatter_along(zeros, fit(n.input(1), {-1}), fit(x, {-1}), 0), wanted);
}

/// Adds each column's element to the pixel that it was cut from; those of the padding go to one spare pixel.
Value col2im(Node& n) {
  const Shape image = n.constant_ints(1);
  check_shape(image);
  const Window window(n, image, n.constant_ints(2));
  Shape result;
  for (size_t i = 0; i < window.rank(); ++i) {
    result.push_back((image[i] + window.before[i] + window.after[i] - window.span(i)) / window.strides[i] + 1);
  }
  const int64_t pixels = element_count(image);
  const Value numbers = reshape(iota(n.input(), pixels), padded_to_rank(image, std::ssize(image) + 2));
  const Value sources = fit(concat(taps(numbers, window, result, pixels), 1), {-1});
  const Value columns = regroup(n.input(), 1, 3, {-1, sources.elements()});
  const Value sums =
      scatter_along(filled(columns, {columns.dim(0), columns.dim(1), pixels + 1}, 0), sources, columns, 2, ops::add);
  return regroup(slice(sums, 2, 0, pixels), 2, 3, image);
}

}  // namespace

Converters convolution_converters() {
  return {
      {"AveragePool", [](Node& n) { return average_pool(n, n.input()); }},
      {"CausalConvWithState", causal_conv_with_state},
      {"Col2Im", col2im},
      {"Conv", [](Node& n) { return convolve(n, n.input(0), n.input(1), n.optional(2)); }},
      {"ConvTranspose", conv_transpose},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
      {"com.microsoft.FusedConv", fused_conv},
  };
}

}  // namespace tessel::frontend
