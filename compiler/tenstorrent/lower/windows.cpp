// Convolutions and pools of every kind, in terms of the two-dimensional ones that TTNN has.

#include <cmath>

#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/lower/window_forms.h"
#include "compiler/tenstorrent/ops/narrow_images.h"

namespace tessel {
namespace {

Ints without_first(const Ints& values) { return {values.begin() + 1, values.end()}; }

Shape with_axis_split(Shape shape, int64_t axis, int64_t outer, int64_t inner) {
  shape[axis] = inner;
  shape.insert(shape.begin() + axis, outer);
  return shape;
}

/// One spatial axis of a window op.
struct Windows {
  int64_t axis, count, kernel, stride, dilation;

  Windows(const Op& op, int64_t spatial, int64_t taps)
      : axis(spatial + 2),
        count(op.result().dim(axis)),
        kernel(taps),
        stride(op.attrs[attr::strides][spatial]),
        dilation(op.attrs[attr::dilations][spatial]) {}

  /// With `fill` for the op's pads, and as far as the last window reaches beyond them.
  Value padded(Value x, const Op& op, double fill) const {
    x = pad(x, axis, op.attrs[attr::pads_before][axis - 2], op.attrs[attr::pads_after][axis - 2], fill);
    const int64_t reach = (count - 1) * stride + (kernel - 1) * dilation + 1;
    return pad(x, axis, 0, std::max<int64_t>(reach - x.dim(axis), 0), fill);
  }

  /// What one position of the kernel reads.
  Value tap(Value padded, int64_t k) const { return slice(padded, axis, k * dilation, count, stride); }
};

/// Combines each window of a pool along one axis. A long window is halved again and again, by combining neighbours.
Value combine_windows(OpType name, Value x, const Op& pool, int64_t spatial, double fill) {
  constexpr int64_t kMostTaps = 8;
  Windows windows(pool, spatial, pool.attrs[attr::kernel][spatial]);
  x = windows.padded(x, pool, fill);
  Values parts;
  for (; windows.kernel > kMostTaps; windows.kernel /= 2, windows.dilation *= 2) {
    if (windows.kernel % 2 == 1) parts.push_back(windows.tap(x, windows.kernel - 1));
    const int64_t pairs = x.dim(windows.axis) - windows.dilation;
    x = emit(name, {slice(x, windows.axis, 0, pairs), slice(x, windows.axis, windows.dilation, pairs)});
  }
  for (int64_t k = 0; k < windows.kernel; ++k) parts.push_back(windows.tap(x, k));
  return combine_in_pairs(name, parts);
}

/// A sum of convolutions with one axis fewer, whose batch holds the positions along that axis.
Value peel_conv_axis(Op& op) {
  if (op.result().rank() <= 4) return {};
  const Value weight = op.operand(1);
  Attributes attrs{{attr::groups, op.attrs[attr::groups]}};
  for (const auto& name : {attr::strides, attr::dilations, attr::pads_before, attr::pads_after})
    attrs.set({name, without_first(op.attrs[name])});
  const int64_t batch = op.result().dim(0), depth = op.result().dim(2);
  Shape kernel = weight.shape();
  kernel.erase(kernel.begin() + 2);
  const Windows windows(op, 0, weight.dim(2));
  const Value x = windows.padded(op.operand(0), op, 0);
  Value sum;
  for (int64_t k = 0; k < windows.kernel; ++k) {
    const Value tap = swap_axes(windows.tap(x, k), 1, 2);
    Shape images = without_first(tap.shape());
    images[0] *= batch;
    const Value part = emit(ops::conv, {reshape(tap, images), reshape(slice(weight, 2, k, 1), kernel)}, attrs);
    sum = sum ? sum + part : part;
  }
  return with_bias_and_activation(swap_axes(reshape(sum, with_axis_split(sum.shape(), 0, batch, depth)), 1, 2), op);
}

/// An ordinary convolution with one output channel for each phase of the stride, which are then interleaved. Unlike
/// TTNN's own op, it multiplies no inserted zeros.
Value conv_transpose_by_phases(Op& op) {
  const Value x = op.operand(0);
  const int64_t groups = op.attrs[attr::groups], spatial = x.rank() - 2, channels = op.result().dim(1);
  const Ints& strides = op.attrs[attr::strides];
  Value weight = op.operand(1);
  Shape phases{groups, x.dim(1) / groups, channels / groups}, kernel{channels * element_count(strides), phases[1]};
  Ints pads, phases_first{0}, tap_axes{2, 1};
  for (int64_t i = 0; i < spatial; ++i) {
    const int64_t axis = i + 2, size = weight.dim(axis), dilation = op.attrs[attr::dilations][i];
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
  phases_first.append_range(tap_axes);
  weight = reshape(transpose(reshape(weight, phases), phases_first), kernel);
  const Ints ones(spatial, 1);
  Attributes attrs{{attr::groups, groups},
                   {attr::strides, ones},
                   {attr::dilations, ones},
                   {attr::pads_before, pads},
                   {attr::pads_after, pads}};
  const Ints& starts = op.attrs[attr::pads_before];
  // Pixels beyond the last tap get only the bias, so the convolution reaches on to them.
  Ints before = pads, after = pads;
  for (int64_t i = 0; i < spatial; ++i) {
    before[i] += ceil_div(std::max<int64_t>(-starts[i], 0), strides[i]);
    after[i] += std::max<int64_t>(
        ceil_div(std::max<int64_t>(starts[i] + op.result().dim(i + 2), 0), strides[i]) - x.dim(i + 2) - pads[i], 0);
  }
  attrs.set({attr::pads_before, before}).set({attr::pads_after, after});
  if (op.attrs.has(attr::activation)) attrs.set({attr::activation, op.attrs[attr::activation]});
  Value bias = op.operand(2);
  if (bias) {
    const int64_t own = channels / groups;
    bias = reshape(broadcast(reshape(bias, {groups, 1, own}), {groups, element_count(strides), own}), {kernel[0]});
  }
  Value y = emit(ops::conv, {x, weight, bias}, attrs);

  // The channels stay last meanwhile, as a stride would be padded to a whole tile there.
  Shape split{x.dim(0), groups}, merged{x.dim(0)};
  split.append_range(strides);
  split.push_back(channels / groups);
  Ints interleave{0};
  for (int64_t i = 0; i < spatial; ++i) {
    split.push_back(y.dim(i + 2));
    merged.push_back(y.dim(i + 2) * strides[i]);
    interleave.insert(interleave.end(), {3 + spatial + i, 2 + i});
  }
  interleave.insert(interleave.end(), {1, 2 + spatial});
  merged.push_back(channels);
  y = reshape(transpose(reshape(y, split), interleave), merged);
  Ints channels_first{0, spatial + 1};
  for (int64_t i = 0; i < spatial; ++i) {
    y = slice(y, i + 1, starts[i] + (before[i] - pads[i]) * strides[i], op.result().dim(i + 2));
    channels_first.push_back(i + 1);
  }
  return transpose(y, channels_first);
}

/// A pointwise convolution with groups is a product with a block-diagonal matrix, or else just a factor for each
/// channel.
Value ungroup_pointwise(Op& op) {
  const Value x = op.operand(0), weight = op.operand(1);
  const int64_t groups = op.attrs[attr::groups], outputs = weight.dim(0);
  if (groups == 1 || op.result().elements() == 0 || x.elements() == 0 || !is_pointwise(op)) return {};
  Shape shape(x.rank(), 1);
  shape[1] = x.dim(1);
  if (weight.elements() == groups) return with_bias_and_activation(x * reshape(weight, shape), op);
  if (share_of_grouped_limit(op) > 1) return {};  // it is cut first
  shape[0] = outputs;
  const Value group = iota(x, groups);
  const Value own = emit(ops::equal, {reshape(group, {groups, 1, 1, 1}), reshape(group, {groups, 1})});
  const Value blocks =
      where(own, reshape(weight, {groups, outputs / groups, 1, weight.dim(1)}), scalar_like(weight, 0));
  return emit(ops::conv, {x, reshape(blocks, shape), op.operand(2)}, op.attrs.with({attr::groups, 1}));
}

/// The pads with which the last window ends, which `ceil_mode` may take beyond the given ones.
Ints reached_pads(const Op& pool) {
  Ints after = pool.attrs[attr::pads_after];
  for (size_t i = 0; i < after.size(); ++i) {
    const int64_t reach = (pool.result().dim(i + 2) - 1) * pool.attrs[attr::strides][i] +
                          (pool.attrs[attr::kernel][i] - 1) * pool.attrs[attr::dilations][i] + 1;
    after[i] = std::max(after[i], reach - pool.attrs[attr::pads_before][i] - pool.operand(0).dim(i + 2));
  }
  return after;
}

bool device_has_pool(const Op& op) {
  const Value x = op.operand(0);
  if (x.rank() > 4 || !is_float(x.dtype())) return false;
  const Ints after = reached_pads(op);
  for (size_t i = 0; i < after.size(); ++i) {
    if (std::max(op.attrs[attr::pads_before][i], after[i]) > op.attrs[attr::kernel][i] / 2) return false;
    if (op.is(ops::avg_pool) && op.attrs[attr::dilations][i] != 1) return false;
  }
  return true;
}

/// How many pixels each window of an average counts. Only its spatial axes are longer than 1.
Value counted_pixels(const Op& op, Value like) {
  Value count = Builder::of(like).scalar(DType::F32, 1);
  for (int64_t i = 0; i < like.rank() - 2; ++i) {
    const Windows windows(op, i, op.attrs[attr::kernel][i]);
    const int64_t before = op.attrs[attr::pads_before][i], size = op.operand(0).dim(2 + i);
    const bool with_pads = op.attrs[attr::count_pads];
    const int64_t first = with_pads ? 0 : before, end = before + size + (with_pads ? op.attrs[attr::pads_after][i] : 0);
    std::vector<double> counts;
    for (int64_t start = 0; std::ssize(counts) < windows.count; start += windows.stride) {
      const auto taps_before = [&](int64_t at) {
        return std::min(ceil_div(std::max<int64_t>(at - start, 0), windows.dilation), windows.kernel);
      };
      counts.push_back(taps_before(end) - taps_before(first));
    }
    Shape line(like.rank(), 1);
    line[2 + i] = windows.count;
    count = count * Builder::of(like).constant(Tensor::from_reals(DType::F32, line, counts));
  }
  return count;
}

/// Leaves only the pools that TTNN gets right: no `ceil_mode`, and averages that divide by the whole window.
Value fit_pool(Op& op) {
  const Value x = op.operand(0);
  const Ints& kernel = op.attrs[attr::kernel];
  const bool average = op.is(ops::avg_pool);
  const Shape image = without_first(without_first(x.shape())), none(image.size(), 0);
  const bool has_pads = op.attrs[attr::pads_before] != none || op.attrs[attr::pads_after] != none;
  if (kernel == image && !has_pads)
    return reduce(average ? ops::reduce_mean : ops::reduce_max, x, int_range(2, x.rank()));
  if (!device_has_pool(op)) return pool_by_slices(op);

  const Ints after = reached_pads(op);
  const bool counts_fewer =
      average && (after != op.attrs[attr::pads_after] || (has_pads && !op.attrs[attr::count_pads]));
  if (!counts_fewer && !op.attrs[attr::ceil_mode]) return {};
  Attributes attrs = op.attrs.with({attr::pads_after, after}).erase(attr::ceil_mode);
  if (average) attrs.set({attr::count_pads, 1});
  Value pooled = emit(op.def, {x}, attrs);
  for (int64_t axis = 2; axis < x.rank(); ++axis) pooled = slice(pooled, axis, 0, op.result().dim(axis));
  return counts_fewer ? pooled * (static_cast<double>(element_count(kernel)) / counted_pixels(op, x)) : pooled;
}

}  // namespace

Value widen_narrow_conv(const Op& op) {
  const Value x = op.operand(0), result = op.result();
  if (!op.is(ops::conv) || x.rank() > 4 || result.elements() == 0 || is_pointwise(op) || windows_tile_image(op))
    return {};
  const Ints size = spatial_sizes(result), &strides = op.attrs[attr::strides];
  Ints pads = op.attrs[attr::pads_after];
  const bool is_one_column =
      x.dim(-1) + op.attrs[attr::pads_before].back() + pads.back() == 1 && element_count(strides) == 1;
  if (!overflows_row_list(x.dim(0), {size[0], size[1]}, is_one_column)) return {};
  pads.back() += (kNarrowestResult - size[1]) * strides.back();
  return slice(emit(ops::conv, op.operands(), op.attrs.with({attr::pads_after, pads})), -1, 0, size[1]);
}

Value pool_by_slices(const Op& op) {
  Value x = op.operand(0);
  const Ints& kernel = op.attrs[attr::kernel];
  const bool average = op.is(ops::avg_pool);
  if (!is_float(x.dtype())) x = cast(x, DType::F32);
  const double nothing = average ? 0 : -std::numeric_limits<float>::max();
  for (int64_t i = 0; i < std::ssize(kernel); ++i)
    x = combine_windows(average ? ops::add : ops::maximum, x, op, i, nothing);
  return average ? x / counted_pixels(op, x) : cast(x, op.result().dtype());
}

Rules window_rules() {
  return {
      {"peel-conv-axis", ops::conv, peel_conv_axis},
      {"ungroup-pointwise", ops::conv, ungroup_pointwise},
      {"widen-narrow-conv", ops::conv, widen_narrow_conv},
      {"conv-transpose-by-phases", ops::conv_transpose, conv_transpose_by_phases},
      {"fit-pool", ops::max_pool, fit_pool},
      {"fit-pool", ops::avg_pool, fit_pool},
  };
}

}  // namespace tessel
