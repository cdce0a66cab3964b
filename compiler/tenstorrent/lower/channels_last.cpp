// The device's convolutions and pools work on channels-last images, flattened to one row for each pixel. The ops
// between them are rewritten to work on that form too, so that a network converts its images once.

#include <unordered_map>

#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/lower/window_forms.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// The permutation that takes channels-first to channels-last.
Ints channel_to_back(int64_t rank) {
  Ints permutation = int_range(1, rank + 1);
  permutation.front() = 0;
  permutation.back() = 1;
  return permutation;
}

int64_t pixels(const Shape& channels_first) { return element_count(std::span(channels_first).subspan(2)); }

/// Whether the images are small and lie across each other's tiles, so that a pool is cheaper than parting them.
bool shares_tiles(Value x) {
  const int64_t count = pixels(x.shape());
  return x.rank() == 4 && is_float(x.dtype()) && x.dim(0) > 1 && x.dim(1) % kTile == 0 && count % kTile != 0 &&
         count > 1 && count <= 2 * kTile;
}

class ChannelsLast {
 public:
  void convert(Op& op) {
    const Builder builder(op);
    const Value converted = converted_result(op);
    if (!converted) return;
    const Value result = op.result();
    const Ints to_back = channel_to_back(result.rank());
    const Value restored =
        transpose(reshape(converted, permuted(result.shape(), to_back)), inverse_permutation(to_back));
    result.replace_uses_with(restored);
    images_[restored] = converted;
  }

 private:
  /// The op's result with channels last, in any shape; absent if the op is better left as it is.
  Value converted_result(const Op& op) {
    if (op.results().size() != 1 || op.result().rank() < 3 || op.result().elements() == 0) return {};
    if (op.is(ops::conv) && is_float(op.result().dtype())) return convolution(op);
    if (op.is(ops::max_pool, ops::avg_pool))
      return emit(device_window(op), {rows(op.operand(0), op.result().rank())}, window_attributes(op));
    // The pieces of a window share one conversion of its image.
    if (const Op* user = op.result().only_user(); op.is(ops::slice) && user && op.result() == user->operand(0) &&
                                                  user->is(ops::conv, ops::max_pool, ops::avg_pool))
      return along_axis(op);
    const auto is_image = [&](Value x) { return images_.contains(x) && x.rank() == op.result().rank(); };
    if (std::ranges::none_of(op.operands(), is_image)) return {};
    if (op.has(OpDef::kElementwise)) return elementwise(op);
    if (is_reduction(op)) return reduction(op);
    if (op.is(ops::concat, ops::slice, ops::pad, ops::softmax)) return along_axis(op);
    if (op.is(ops::gather) && op.operand(1).rank() == 1) return along_axis(op);
    return {};
  }

  /// `[N,H,W,C]`.
  Value image(Value x, int64_t rank) {
    const Shape first = padded_to_rank(x.shape(), rank);
    const auto known = images_.find(x);
    if (known != images_.end() && x.rank() == rank)
      return reshape(known->second, permuted(first, channel_to_back(rank)));
    return transpose(reshape(x, first), channel_to_back(rank));
  }

  /// `[N,1,H*W,C]` if `per_image`, and otherwise `[1,1,N*H*W,C]`.
  Value rows(Value x, int64_t rank, bool per_image = false) {
    const Shape first = padded_to_rank(x.shape(), rank);
    const int64_t images = per_image ? first[0] : 1;
    const auto known = images_.find(x);
    return reshape(known != images_.end() && x.rank() == rank ? known->second : image(x, rank),
                   {images, 1, first[0] / images * pixels(first), first[1]});
  }

  Value convolution(const Op& op) {
    const Value x = op.operand(0);
    const int64_t outputs = op.result().dim(1), groups = op.attrs[attr::groups];
    const Ints kernel = spatial_sizes(op.operand(1));
    const Value weight = reshape(op.operand(1), {outputs, x.dim(1) / groups, kernel[0], kernel[1]});
    if (windows_tile_image(op)) return patch_product(op, weight);

    Attributes attrs = window_attributes(op);
    const OpType activation = op.attrs[attr::activation];
    const bool fused = activation.is(ops::relu, ops::relu6);
    if (fused) attrs.set({attr::activation, activation});
    // Two of the kernels that TTNN takes when there is no bias compute something else.
    const Value bias = op.operand(2) ? op.operand(2) : broadcast(scalar_like(x, 0), {outputs});
    const Value result = emit(ops::conv2d, {rows(x, x.rank()), weight, reshape(bias, {1, 1, 1, outputs})}, attrs);
    return fused || !activation ? result : emit(activation, {result});
  }

  Value patch_product(const Op& op, Value weight) {
    const Value x = op.operand(0);
    const int64_t batch = x.dim(0), channels = x.dim(1), high = weight.dim(2), wide = weight.dim(3);
    const Ints size = spatial_sizes(x), grid = spatial_sizes(op.result());
    Value patches = rows(x, x.rank());
    if (high * wide > 1) {
      patches = reshape(image(x, x.rank()), {batch, size[0], size[1], channels});
      patches = slice(slice(patches, 1, 0, grid[0] * high), 2, 0, grid[1] * wide);
      patches = swap_axes(reshape(patches, {batch * grid[0], high, grid[1], wide * channels}), 1, 2);
      patches = reshape(patches, {1, 1, batch * grid[0] * grid[1], high * wide * channels});
    }
    weight = reshape(transpose(weight, {2, 3, 1, 0}), {patches.dim(3), weight.dim(0)});
    Attributes attrs;
    if (op.attrs.has(attr::activation)) attrs.set({attr::activation, op.attrs[attr::activation]});
    return emit(ops::linear, {patches, weight, op.operand(2)}, attrs);
  }

  /// Uses the flattest form in which the operands still broadcast.
  Value elementwise(const Op& op) {
    const Shape& shape = op.result().shape();
    const int64_t rank = std::ssize(shape);
    bool flat = true, flat_per_image = true;
    for (Value operand : op.operands()) {
      const Shape own = padded_to_rank(operand.shape(), rank);
      flat &= own[0] * pixels(own) == 1 || own[0] * pixels(own) == shape[0] * pixels(shape);
      flat_per_image &= pixels(own) == 1 || pixels(own) == pixels(shape);
    }
    Values operands;
    for (Value x : op.operands()) operands.push_back(flat_per_image ? rows(x, rank, !flat) : image(x, rank));
    return emit(op.def, operands, op.attrs);
  }

  Value reduction(const Op& op) {
    const Value x = op.operand(0);
    Ints axes = op.attrs[attr::axes];
    if (axes == int_range(2, x.rank()) && op.is(ops::reduce_mean) && shares_tiles(x)) {
      const Ints size = spatial_sizes(x), ones{1, 1}, none{0, 0};
      return emit(ops::avg_pool2d, {rows(x, x.rank())},
                  {{attr::image, Ints{x.dim(0), size[0], size[1]}},
                   {attr::kernel, size},
                   {attr::strides, ones},
                   {attr::dilations, ones},
                   {attr::pads_before, none},
                   {attr::pads_after, none}});
    }
    if (axes == int_range(2, x.rank())) return emit(op.def, {rows(x, x.rank(), true)}, {{attr::axes, Ints{2}}});
    for (int64_t& axis : axes) axis = inverse_permutation(channel_to_back(x.rank()))[axis];
    std::ranges::sort(axes);
    return emit(op.def, {image(x, x.rank())}, {{attr::axes, axes}});
  }

  Value along_axis(const Op& op) {
    const int64_t rank = op.result().rank(), axis = op.attrs[attr::axis];
    Values operands = op.operands();
    const bool outermost = axis == 0 || (axis == 2 && op.result().dim(0) == 1);
    if (outermost &&
        (op.is(ops::concat) || (op.is(ops::slice) && !op.attrs.has(attr::step)))) {  // these take whole runs of rows
      const int64_t run = pixels(op.result().shape()) / (axis == 0 ? 1 : op.result().dim(2));
      for (Value& x : operands) x = rows(x, rank);
      if (op.is(ops::concat)) return concat(operands, 2);
      return slice(operands[0], 2, run * op.attrs[attr::start], run * op.attrs[attr::size]);
    }
    for (Value& x : std::span(operands).first(op.is(ops::gather) ? 1 : operands.size()))
      x = axis == 1 ? rows(x, rank) : image(x, rank);
    const int64_t moved = axis == 1 ? 3 : inverse_permutation(channel_to_back(rank))[axis];
    return emit(op.def, operands, op.attrs.with({attr::axis, moved}));
  }

  std::unordered_map<Value, Value> images_;  // channels-first values, and the channels-last ones that they restore
};

}  // namespace

void make_channels_last(Function& function) {
  ChannelsLast converter;
  for (Op* op : function.body().ops()) converter.convert(*op);
}

}  // namespace tessel
