#pragma once

#include <algorithm>

#include "compiler/ops/kinds.h"
#include "runtime/device/device.h"

namespace tessel {

/// Up to here, the host does integer arithmetic in less time than it takes to send the device one op.
inline constexpr int64_t kMaxHostElements = 8192;

inline bool is_pool(const Op& op) { return is_any(op, {"max_pool", "avg_pool", "max_pool2d", "avg_pool2d"}); }
inline bool multiplies(const Op& op) {
  return is_any(op, {"matmul", "linear", "conv", "conv_transpose", "conv2d", "sdpa", "sdpa_decode"});
}
/// The ops that the device does in bf16 or narrower.
inline bool is_layer(const Op& op) {
  return multiplies(op) || is_pool(op) ||
         is_any(op, {"softmax", "layer_norm", "rms_norm", "rotary", "split_heads", "concat_heads"});
}

/// The axis of a product's result along which its weight has columns.
inline int64_t channel_axis(const Op& layer) {
  return is_any(layer, {"conv", "conv_transpose"}) ? 1 : layer.result().rank() - 1;
}

inline bool writes_cache(const Op& op) { return is_any(op, {"fill_cache", "update_cache"}); }

/// Pads the end of an axis.
Value pad_to(Value x, int64_t axis, int64_t size, double value = 0);

/// With the padding of its tiles.
int64_t elements_in_tiles(Value x);

/// Whether tensors are so thin that the padding of their tiles alone would fill half the card.
bool padding_fills_dram(const Values& tensors, const Device& device);

/// Why no TTNN call computes an op that the lowering rules have left; empty if one does.
std::string_view why_no_device_form(const Op& op);

}  // namespace tessel
