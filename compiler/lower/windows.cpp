// Convolutions and pools of every kind, in terms of the two-dimensional ones that TTNN has.

#include <cmath>

#include "compiler/device/narrow_images.h"
#include "compiler/lower/steps.h"
#include "compiler/ops/build.h"

namespace tessel {
namespace {

Ints without_first(const Ints& values) { return {values.begin() + 1, values.end()}; }

Shape with_axis_split(Shape shape, int64_t axis, int64_t outer, int64_t inner) {
  shape[axis] = inner;
  shape.insert(shape.begin() + axis, outer);
  return shape;
}

Value with_activation(Value x, const Op& op) {
  return op.attrs.has("activation") ? emit(op.attrs.text("activation"), {x}) : x;
}

Value with_bias_and_activation(Value x, const Op& conv) {
  Shape channels(x.rank(), 1);
  channels[1] = x.dim(1);
  return with_activation(conv.operand(2) ? x + reshape(conv.operand(2), channels) : x, conv);
}

/// What each position of the kernel reads along one spatial axis, with `fill` for the pads and `overhang` beyond them.
Values taps(Value x, const Op& op, int64_t spatial, int64_t kernel, double fill, double overhang) {
  const int64_t axis = spatial + 2, size = op.result().dim(axis);
  const int64_t stride = op.attrs.ints("strides")[spatial], dilation = op.attrs.ints("dilations")[spatial];
  x = pad(x, axis, op.attrs.ints("pads_before")[spatial], op.attrs.ints("pads_after")[spatial], fill);
  const int64_t reach = (size - 1) * stride + (kernel - 1) * dilation + 1;
  x = pad(x, axis, 0, std::max<int64_t>(reach - x.dim(axis), 0), overhang);
  Values slices;
  for (int64_t k = 0; k < kernel; ++k) slices.push_back(slice(x, axis, k * dilation, size, stride));
  return slices;
}

/// A sum of convolutions with one axis fewer, whose batch holds the positions along that axis.
Value peel_conv_axis(Op& op) {
  if (op.result().rank() <= 4) return {};
  const Value weight = op.operand(1);
  Attributes attrs{{"groups", op.attrs.integer("groups", 1)}};
  for (const char* name : {"strides", "dilations", "pads_before", "pads_after"})
    attrs.set({name, without_first(op.attrs.ints(name))});
  const int64_t batch = op.result().dim(0), depth = op.result().dim(2);
  Shape kernel = weight.shape();
  kernel.erase(kernel.begin() + 2);
  Value sum;
  for (int64_t k = 0; Value tap : taps(op.operand(0), op, 0, weight.dim(2), 0, 0)) {
    tap = swap_axes(tap, 1, 2);
    Shape images = without_first(tap.shape());
    images[0] *= batch;
    const Value part = emit("conv", {reshape(tap, images), reshape(slice(weight, 2, k++, 1), kernel)}, attrs);
    sum = sum ? sum + part : part;
  }
  return with_bias_and_activation(swap_axes(reshape(sum, with_axis_split(sum.shape(), 0, batch, depth)), 1, 2), op);
}

/// An ordinary convolution with one output channel for each phase of the stride, which are then interleaved. Unlike
/// TTNN's own op, it multiplies no inserted zeros.
Value conv_transpose_by_phases(Op& op) {
  const Value x = op.operand(0);
  const int64_t groups = op.attrs.integer("groups", 1), spatial = x.rank() - 2, channels = op.result().dim(1);
  const Ints& strides = op.attrs.ints("strides");
  Value weight = op.operand(1);
  Shape phases{groups, x.dim(1) / groups, channels / groups}, kernel{channels * element_count(strides), phases[1]};
  Ints pads, phases_first{0, 2}, tap_axes{1};
  for (int64_t i = 0; i < spatial; ++i) {
    const int64_t axis = i + 2, size = weight.dim(axis), dilation = op.attrs.ints("dilations")[i];
    const int64_t span = (size - 1) * dilation + 1, count = ceil_div(span, strides[i]);
    Ints source(count * strides[i], size);  // `size` picks the zero that is appended below
    for (int64_t k = 0; k < size; ++k)
      source[(count - 1 - k * dilation / strides[i]) * strides[i] + k * dilation % strides[i]] = k;
    weight = gather(pad(weight, axis, 0, 1), index_list(x, source), axis);
    phases.insert(phases.end(), {count, strides[i]});
    kernel.push_back(count);
    pads.push_back(count - 1);
    tap_axes.push_back(3 + 2 * i);
    phases_first.push_back(4 + 2 * i);
  }
  phases_first.insert(phases_first.end(), tap_axes.begin(), tap_axes.end());
  weight = reshape(transpose(reshape(weight, phases), phases_first), kernel);
  const Ints ones(spatial, 1);
  Value y =
      emit("conv", {x, weight},
           {{"groups", groups}, {"strides", ones}, {"dilations", ones}, {"pads_before", pads}, {"pads_after", pads}});

  Shape split{x.dim(0), channels}, merged = split;
  split.insert(split.end(), strides.begin(), strides.end());
  Ints interleave{0, 1};
  for (int64_t i = 0; i < spatial; ++i) {
    split.push_back(y.dim(i + 2));
    merged.push_back(y.dim(i + 2) * strides[i]);
    interleave.insert(interleave.end(), {2 + spatial + i, 2 + i});
  }
  y = reshape(transpose(reshape(y, split), interleave), merged);
  for (int64_t axis = 2; axis < y.rank(); ++axis) {
    const int64_t start = op.attrs.ints("pads_before")[axis - 2], size = op.result().dim(axis);
    const int64_t before = std::max<int64_t>(-start, 0), after = std::max<int64_t>(start + size - y.dim(axis), 0);
    y = slice(pad(y, axis, before, after), axis, start + before, size);
  }
  return with_bias_and_activation(y, op);
}

bool is_pointwise(const Op& conv) {
  const Value weight = conv.operand(1);
  return weight.elements() == weight.dim(0) * weight.dim(1) && element_count(conv.attrs.ints("strides")) == 1 &&
         conv.result().elements() * conv.operand(0).dim(1) == conv.operand(0).elements() * conv.result().dim(1);
}

/// Computes a few columns more than are wanted, where TTNN cannot do with so few.
Value widen_narrow_conv(Op& op) {
  const Value x = op.operand(0), result = op.result();
  const int64_t axis = x.rank() - 1, width = result.dim(axis);
  if (x.rank() > 4 || result.elements() == 0 ||
      !overflows_row_list(x.dim(axis), width, result.elements() / result.dim(1) / width))
    return {};
  if (is_pointwise(op)) return {};
  Ints pads = op.attrs.ints("pads_after");
  pads.back() += (kNarrowestResult - width) * op.attrs.ints("strides").back();
  return slice(emit("conv", op.operands(), op.attrs.with({"pads_after", pads})), axis, 0, width);
}

bool device_has_pool(const Op& op) {
  const Value x = op.operand(0);
  if (x.rank() > 4 || !is_float(x.dtype())) return false;
  for (int64_t i = 0; i < x.rank() - 2; ++i) {
    const int64_t kernel = op.attrs.ints("kernel")[i], dilation = op.attrs.ints("dilations")[i];
    const int64_t before = op.attrs.ints("pads_before")[i], after = op.attrs.ints("pads_after")[i];
    const int64_t reach = (op.result().dim(i + 2) - 1) * op.attrs.ints("strides")[i] + (kernel - 1) * dilation + 1;
    const int64_t needed_after = std::max(after, reach - before - x.dim(i + 2));
    if (std::max(before, needed_after) > kernel / 2) return false;
    if (op.is("avg_pool") && (dilation != 1 || before != needed_after || after != needed_after)) return false;
  }
  return true;
}

/// Pools are separable, so any of them is a few strided slices for each axis.
Value pool_by_slices(Op& op) {
  Value x = op.operand(0);
  const Ints& kernel = op.attrs.ints("kernel");
  const bool average = op.is("avg_pool");
  const Shape image = without_first(without_first(x.shape())), none(image.size(), 0);
  if (kernel == image && op.attrs.ints("pads_before") == none && op.attrs.ints("pads_after") == none)
    return reduce(average ? "mean" : "max", x, int_range(2, x.rank()));
  if (device_has_pool(op)) return {};

  const auto combine = [&](Value values, int64_t axis, double fill, double overhang) {
    const Values parts = taps(values, op, axis, kernel[axis], fill, overhang);
    values = parts[0];
    for (size_t k = 1; k < parts.size(); ++k) values = emit(average ? "add" : "maximum", {values, parts[k]});
    return values;
  };
  if (!is_float(x.dtype())) x = cast(x, DType::F32);
  const double nothing = average ? 0 : -std::numeric_limits<float>::max();
  for (int64_t i = 0; i < std::ssize(kernel); ++i) x = combine(x, i, nothing, nothing);
  if (!average) return cast(x, op.result().dtype());

  Value count = scalar_like(x, 1);
  for (int64_t i = 0; i < std::ssize(kernel); ++i) {
    Shape line(x.rank(), 1);
    line[2 + i] = image[i];
    count = count * combine(broadcast(scalar_like(x, 1), line), i, op.attrs.flag("count_pads") ? 1 : 0, 0);
  }
  return x / count;
}

}  // namespace

Rules window_rules() {
  return {
      {"peel-conv-axis", "conv", peel_conv_axis},
      {"widen-narrow-conv", "conv", widen_narrow_conv},
      {"conv-transpose-by-phases", "conv_transpose", conv_transpose_by_phases},
      {"pool-by-slices", "max_pool", pool_by_slices},
      {"pool-by-slices", "avg_pool", pool_by_slices},
  };
}

}  // namespace tessel
