// Convolutions and pools.

#include "runtime/kernels/windows.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/kernels/strided.h"
#include "runtime/ops/layers.h"

namespace tessel {
namespace {

constexpr int64_t kMost = 1 << 22;  // keeps a product with a size from overflowing

/// An attribute with one entry for each spatial axis.
const Ints& spatial_list(const OpCall& call, const Key<Ints>& name, int64_t axes, int64_t least) {
  const Ints& list = call.attrs[name];
  if (std::ssize(list) != axes || std::ranges::any_of(list, [&](int64_t n) { return n < least || n > kMost; }))
    fail("'{}' must have {} entries from {} to {}, but is {}", name.name, axes, least, kMost, to_string(list));
  return list;
}

Window window_of(const OpCall& call, Ints kernel) {
  const int64_t axes = std::ssize(kernel);
  const int64_t least_pad = call.is(ops::conv_transpose) ? -kMost : 0;
  return {std::move(kernel), spatial_list(call, attr::strides, axes, 1), spatial_list(call, attr::dilations, axes, 1),
          spatial_list(call, attr::pads_before, axes, least_pad),
          spatial_list(call, attr::pads_after, axes, least_pad)};
}

Ints kernel_of(const Shape& weight) { return {weight.begin() + 2, weight.end()}; }

/// The shape of an image, whichever end its channels are at.
struct Image {
  Image(const OpCall& call, const TensorType& x) : channels_last(call.attrs[attr::channels_last]) {
    require(x.rank() >= 3, "the input needs a batch axis, a channel axis and a spatial one, but is {}", x);
    batch = x.dim(0);
    channels = x.dim(channels_last ? -1 : 1);
    sizes.assign(x.shape.begin() + 2 - channels_last, x.shape.end() - channels_last);
  }

  Shape shape() const {
    Shape all = sizes;
    all.insert(channels_last ? all.end() : all.begin(), channels);
    all.insert(all.begin(), batch);
    return all;
  }

  void slide(const Window& window, bool ceil_mode) {
    for (int64_t axis = 0; axis < window.rank(); ++axis) {
      const int64_t stride = window.strides[axis], end = window.pads_before[axis] + sizes[axis];
      const int64_t padded = end + window.pads_after[axis];
      const int64_t room = padded - window.extent(axis) + (ceil_mode ? stride - 1 : 0);
      require(room >= 0, "a window of {} does not fit in the padded size {} of spatial axis {}", window.extent(axis),
              padded, axis);
      sizes[axis] = room / stride + 1;
      if (ceil_mode && (sizes[axis] - 1) * stride >= end) --sizes[axis];  // no window starts in the padding after
    }
  }

  /// The reverse of `slide`, for a transposed convolution.
  void spread(const Window& window, const Ints& extra) {
    for (int64_t axis = 0; axis < window.rank(); ++axis)
      sizes[axis] = (sizes[axis] - 1) * window.strides[axis] + window.extent(axis) + extra[axis] -
                    window.pads_before[axis] - window.pads_after[axis];
  }

  bool channels_last;
  int64_t batch, channels;
  Ints sizes;
};

/// The kernels take channels-last images, so others are transposed on their way in and out.
void on_channels_last(const OpCall& call, const Tensor& x, const Tensor& result,
                      const std::function<void(const Tensor&, const Tensor&)>& kernel) {
  if (call.attrs[attr::channels_last]) return kernel(x, result);
  Ints perm = int_range(0, x.rank());
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  const Tensor computed(is_block_float(result.dtype()) ? DType::F32 : result.dtype(), permuted(result.shape(), perm));
  kernel(transposed(x, perm), computed);
  const Tensor channels_first = stand_in(result, computed.dtype());
  transpose(computed, inverse_permutation(perm), channels_first);
  convert(channels_first, result);
}

Types infer_conv(const OpCall& call, OperandTypes operands) {
  const TensorType &x = *operands[0], &weight = *operands[1];
  const bool transposed = call.is(ops::conv_transpose);
  Image image(call, x);
  require_rank(weight, x.rank(), "the weight");
  const Window window = window_of(call, kernel_of(weight.shape));
  require(element_count(window.kernel) > 0, "the weight {} has an empty kernel", weight);
  const int64_t groups = call.attrs[attr::groups];
  require(groups >= 1 && groups <= std::max<int64_t>(weight.dim(0), 1) && weight.dim(0) % groups == 0,
          "the weight {} does not divide into {} groups", weight, groups);
  const int64_t inputs = transposed ? weight.dim(0) : weight.dim(1) * groups;
  require(image.channels == inputs,
          "cannot convolve {} with {} and groups = {}: it has {} channels, and the weight takes {}", x, weight, groups,
          image.channels, inputs);
  image.channels = transposed ? weight.dim(1) * groups : weight.dim(0);
  check_layer(call, operands, image.channels);
  if (transposed)
    image.spread(window, call.attrs.has(attr::output_padding)
                             ? spatial_list(call, attr::output_padding, window.rank(), 0)
                             : Ints(window.rank()));
  else
    image.slide(window, false);
  return {{x.dtype, image.shape()}};
}

void run_conv(const OpCall& call, const Layer& layer, const Tensor& result) {
  on_channels_last(call, layer.x, result, [&](const Tensor& x, const Tensor& computed) {
    Layer last = layer;
    last.x = x;
    convolve(last, window_of(call, kernel_of(layer.weight.shape())), call.attrs[attr::groups],
             call.is(ops::conv_transpose), computed);
  });
}

Pooling pooling_of(const OpCall& call) {
  return call.is(ops::max_pool) ? Pooling::Max : call.attrs[attr::count_pads] ? Pooling::MeanWithPads : Pooling::Mean;
}

Types infer_pool(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  if (pooling_of(call) != Pooling::Max) require_float(x, "the input");
  Image image(call, x);
  const Ints& kernel = spatial_list(call, attr::kernel, x.rank() - 2, 1);
  check_shape(kernel);
  image.slide(window_of(call, kernel), call.attrs[attr::ceil_mode]);
  return {{x.dtype, image.shape()}};
}

void run_pool(const OpCall& call, TensorSpan operands, TensorSpan results) {
  on_channels_last(call, operands[0], results[0], [&](const Tensor& x, const Tensor& pooled) {
    pool(x, window_of(call, call.attrs[attr::kernel]), pooling_of(call), pooled);
  });
}

}  // namespace

void add_window_ops(std::vector<OpSemantics>& all) {
  for (const OpType name : OpTypes{ops::conv, ops::conv_transpose}) all.push_back(layer_op(name, infer_conv, run_conv));
  for (const OpType name : OpTypes{ops::max_pool, ops::avg_pool})
    all.push_back({.op = name, .infer = infer_pool, .run = run_pool});
}

}  // namespace tessel
