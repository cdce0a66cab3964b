// With the channels last, a pixel is a run of vectors, and a window's taps are views of the padded image.

#include <algorithm>
#include <cmath>

#include "compiler/cpu/steps.h"

namespace tessel::cpu {
namespace {

/// Larger windows would make long code, and stay with the runtime's kernels.
constexpr int64_t kMostTaps = 49;

Ints channels_to_back(int64_t rank) {
  Ints order = int_range(0, rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

class ChannelMover {
 public:
  void move(Op& op) {
    if (op.results().size() != 1 || op.result().rank() < 3 || op.body) return;
    const Builder builder(op);
    const Ints order = channels_to_back(op.result().rank());
    if (op.is(ops::transpose) && op.attrs == Attributes{{attr::perm, order}} && moved_.contains(op.operand(0)))
      return op.result().replace_uses_with(moved_[op.operand(0)]);
    const Value image = with_channels_last(op, order);
    if (!image) return;
    const Value restored = transpose(image, inverse_permutation(order));
    op.result().replace_uses_with(restored);
    moved_[restored] = image;
  }

 private:
  /// Absent if the op is better left as it is.
  Value with_channels_last(const Op& op, const Ints& order) {
    const auto last = [&](Value x) {
      if (moved_.contains(x) && x.rank() == std::ssize(order)) return moved_[x];
      return x.rank() == 0 ? x : transpose(reshape(x, padded_to_rank(x.shape(), std::ssize(order))), order);
    };
    Values operands = op.operands();
    Attributes attrs = op.attrs;
    if (op.is(ops::conv, ops::conv_transpose) || op.has(OpDef::kPool)) {
      if (attrs[attr::channels_last]) return {};
      operands[0] = last(operands[0]);
      return emit(op.def, operands, attrs.set({attr::channels_last, 1}));
    }
    if (std::ranges::none_of(operands, [&](Value x) { return moved_.contains(x) && x.rank() == std::ssize(order); }))
      return {};
    const Ints place = inverse_permutation(order);
    if (op.is(ops::concat, ops::slice, ops::pad, ops::softmax)) {
      attrs.set({attr::axis, place[attrs[attr::axis]]});
    } else if (op.has(OpDef::kReduction)) {
      Ints axes = permuted(place, attrs[attr::axes]);
      std::ranges::sort(axes);
      attrs.set({attr::axes, axes});
    } else if (!op.has(OpDef::kElementwise)) {
      return {};
    }
    std::ranges::transform(operands, operands.begin(), last);
    return emit(op.def, operands, attrs);
  }

  std::unordered_map<Value, Value> moved_;  // channels-first values, and the channels-last ones that they restore
};

Ints kernel_of(const Op& op) {
  const bool is_conv = op.is(ops::conv);
  return is_conv ? Ints(op.operand(1).shape().begin() + 2, op.operand(1).shape().end()) : op.attrs[attr::kernel];
}

/// Adds what the windows reach beyond the image, which under `ceil_mode` is more than the op's own padding.
Value padded_image(const Op& op, double value) {
  Value image = op.operand(0);
  const Ints kernel = kernel_of(op);
  for (size_t i = 0; i < kernel.size(); ++i) {
    const int64_t before = op.attrs[attr::pads_before][i];
    const int64_t reach =
        (op.result().dim(i + 1) - 1) * op.attrs[attr::strides][i] + (kernel[i] - 1) * op.attrs[attr::dilations][i] + 1;
    image = pad(image, i + 1, before, std::max<int64_t>(reach - before - image.dim(i + 1), 0), value);
  }
  return image;
}

/// What each position of the window sees, in row-major order. None if this is no op to spell that way.
Values taps_of(const Op& op, double padding) {
  const Ints kernel = kernel_of(op);
  if (!op.attrs[attr::channels_last] || !is_kernel_float(op.operand(0).type()) || op.result().elements() == 0 ||
      element_count(kernel) > kMostTaps)
    return {};
  Values taps{padded_image(op, padding)};
  for (size_t i = 0; i < kernel.size(); ++i) {
    Values finer;
    for (Value tap : taps)
      for (int64_t at = 0; at < kernel[i]; ++at)
        finer.push_back(
            slice(tap, i + 1, at * op.attrs[attr::dilations][i], op.result().dim(i + 1), op.attrs[attr::strides][i]));
    taps = std::move(finer);
  }
  return taps;
}

bool has_padding(const Op& op) {
  const Ints none(op.result().rank() - 2);
  return op.attrs[attr::pads_before] != none || op.attrs[attr::pads_after] != none;
}

Value open_pool(Op& op) {
  const bool is_max = op.is(ops::max_pool);
  if (!is_max && (op.attrs[attr::ceil_mode] || (has_padding(op) && !op.attrs[attr::count_pads]))) return {};
  const Values taps = taps_of(op, is_max ? -INFINITY : 0);
  Value total;
  for (Value tap : taps) {
    tap = cast(tap, DType::F32);
    total = !total ? tap : is_max ? maximum(total, tap) : total + tap;
  }
  return total ? cast(is_max ? total : total / static_cast<double>(taps.size()), op.result().dtype()) : total;
}

Value open_depthwise(Op& op) {
  const Value weight = op.operand(1);
  const int64_t channels = weight.dim(0);
  if (op.attrs[attr::groups] != channels || weight.dim(1) != 1 || channels == 1 || !weight.weight() ||
      !is_kernel_float(weight.type()))
    return {};
  const Values taps = taps_of(op, 0);
  if (taps.empty()) return {};
  const Weight flat = lazily(ops::reshape, weight.weight(), {{attr::shape, Ints{channels, std::ssize(taps)}}});
  const Value by_tap =
      Builder::of(weight).constant(lazily(ops::transpose, flat, {{attr::perm, Ints{1, 0}}, {attr::dtype, DType::F32}}));
  Value total =
      op.operand(ops::conv.bias) ? cast(reshape(op.operand(ops::conv.bias), {channels}), DType::F32) : Value();
  for (int64_t i = 0; i < std::ssize(taps); ++i) {
    const Value term = cast(taps[i], DType::F32) * slice(by_tap, 0, i, 1);
    total = total ? total + term : term;
  }
  if (op.attrs.has(attr::activation)) total = emit(op.attrs[attr::activation], {total});
  return cast(total, op.result().dtype());
}

Value pad_before_conv(Op& op) {
  if (!is_kernel_product(op) || !has_padding(op)) return {};
  const Ints none(op.result().rank() - 2);
  return emit(ops::conv, {padded_image(op, 0), op.operand(1), op.operand(ops::conv.bias)},
              op.attrs.with({attr::pads_before, none}).with({attr::pads_after, none}));
}

}  // namespace

void move_channels_last(Function& function) {
  ChannelMover mover;
  for (Op* op : function.all_ops()) mover.move(*op);
}

Rules window_rules() {
  return {{"open-pool", ops::max_pool, open_pool},
          {"open-pool", ops::avg_pool, open_pool},
          {"open-depthwise", ops::conv, open_depthwise},
          {"pad-before-conv", ops::conv, pad_before_conv}};
}

}  // namespace tessel::cpu
