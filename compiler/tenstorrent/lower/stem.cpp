// A network's first convolution reads an image of a few channels, which tiles would pad to 32. The host, which has to
// transpose that image anyway, makes its pixels wider first.

#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"

namespace tessel {
namespace {

/// Rows of bf16 are sharded in multiples of this many channels.
constexpr int64_t kChannelAlignment = 8;

/// `[N,C,H,W]` to `[N,high*wide*C,H/high,W/wide]`, after padding with zeros to whole blocks.
Value blocks_to_channels(Value x, int64_t high, int64_t wide) {
  x = pad_to(x, 2, round_up(x.dim(2), high));
  x = pad_to(x, 3, round_up(x.dim(3), wide));
  const int64_t rows = x.dim(2) / high, columns = x.dim(3) / wide;
  const Value split = reshape(x, {x.dim(0), x.dim(1), rows, high, columns, wide});
  return reshape(transpose(split, {0, 3, 5, 1, 2, 4}), {x.dim(0), high * wide * x.dim(1), rows, columns});
}

/// A strided convolution is an unstrided one over blocks of pixels.
Value fold_strides(const Op& op) {
  const Ints& strides = op.attrs[attr::strides];
  Ints before = op.attrs[attr::pads_before], after(2);
  Value weight = op.operand(1);
  for (const int i : {0, 1}) {
    weight = pad(weight, i + 2, round_up(before[i], strides[i]) - before[i], 0);
    before[i] = ceil_div(before[i], strides[i]);
  }
  const Value x = blocks_to_channels(op.operand(0), strides[0], strides[1]);
  weight = blocks_to_channels(weight, strides[0], strides[1]);
  for (const int i : {0, 1})
    after[i] = std::max<int64_t>(op.result().dim(i + 2) + weight.dim(i + 2) - 1 - before[i] - x.dim(i + 2), 0);
  Attributes attrs = op.attrs;
  attrs.set({attr::strides, Ints{1, 1}}).set({attr::pads_before, before}).set({attr::pads_after, after});
  const Value y = emit(ops::conv, {x, weight, op.operand(2)}, attrs);
  return slice(slice(y, 2, 0, op.result().dim(2)), 3, 0, op.result().dim(3));
}

bool comes_from_input(Value x) {
  return !x.op() ||
         (x.op()->is(ops::reshape, ops::transpose, ops::pad, ops::cast) && comes_from_input(x.op()->operand(0)));
}

Value widen_pixels(Op& op) {
  const Value x = op.operand(0), weight = op.operand(1);
  if (x.rank() != 4 || x.dim(1) >= kTile || x.elements() == 0 || op.attrs[attr::groups] != 1) return {};
  const Ints &strides = op.attrs[attr::strides], kernel{weight.dim(2), weight.dim(3)};
  if (!is_float(x.dtype()) || !comes_from_input(x) || kernel == strides) return {};
  const int64_t block = strides[0] * strides[1];
  if (block > 1 && block * x.dim(1) <= 2 * kTile && op.attrs[attr::dilations] == Ints{1, 1} && kernel[0] > strides[0] &&
      kernel[1] > strides[1])
    return fold_strides(op);
  const int64_t extra = round_up(x.dim(1), kChannelAlignment) - x.dim(1);
  if (extra == 0) return {};
  // Padded with channels last, the image is transposed only once.
  const Value wide = transpose(pad(transpose(x, {0, 2, 3, 1}), 3, 0, extra), {0, 3, 1, 2});
  return emit(ops::conv, {wide, pad(weight, 1, 0, extra), op.operand(2)}, op.attrs);
}

/// A signal has a few channels wherever it comes from, and its frames are a reshape of it.
Value frame_signal(Op& op) {
  const Value x = op.operand(0), weight = op.operand(1);
  if (x.rank() != 3 || x.dim(1) >= kTile || x.elements() == 0 || op.result().elements() == 0 || !is_float(x.dtype()))
    return {};
  const int64_t stride = op.attrs[attr::strides][0];
  if (op.attrs[attr::groups] != 1 || op.attrs[attr::dilations][0] != 1 || stride == 1 || weight.dim(2) <= stride)
    return {};
  const auto one_row = [](Value v) { return reshape(v, {v.dim(0), v.dim(1), 1, v.dim(2)}); };
  Attributes attrs = op.attrs;
  for (const auto& name : {attr::strides, attr::dilations}) attrs.set({name, Ints{1, op.attrs[name][0]}});
  for (const auto& name : {attr::pads_before, attr::pads_after}) attrs.set({name, Ints{0, op.attrs[name][0]}});
  return reshape(fold_strides(*emit(ops::conv, {one_row(x), one_row(weight), op.operand(2)}, attrs).op()),
                 op.result().shape());
}

}  // namespace

Rules stem_rules() { return {{"widen-pixels", ops::conv, widen_pixels}, {"frame-signal", ops::conv, frame_signal}}; }

}  // namespace tessel
