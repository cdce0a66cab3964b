#pragma once

#include <algorithm>

#include "compiler/ir/ir.h"
#include "runtime/device/device.h"

namespace tessel {

/// Up to here, the host does integer arithmetic in less time than it takes to send the device one op.
inline constexpr int64_t kMaxHostElements = 8192;

inline bool is_pool(const Op& op) { return op.has(OpDef::kPool); }
inline bool multiplies(const Op& op) { return op.has(OpDef::kMultiplies); }
/// The ops that the device does in bf16 or narrower.
inline bool is_layer(const Op& op) {
  return multiplies(op) || is_pool(op) ||
         op.is(ops::softmax, ops::layer_norm, ops::rms_norm, ops::rotary, ops::split_heads, ops::concat_heads);
}

/// The axis of a product's result along which its weight has columns.
inline int64_t channel_axis(const Op& layer) {
  return layer.is(ops::conv, ops::conv_transpose) ? 1 : layer.result().rank() - 1;
}

inline bool writes_cache(const Op& op) { return op.is(ops::fill_cache, ops::update_cache); }

/// Pads the end of an axis.
Value pad_to(Value x, int64_t axis, int64_t size, double value = 0);

/// With the padding of its tiles.
int64_t elements_in_tiles(Value x);

/// Whether tensors are so thin that the padding of their tiles alone would fill half the card.
bool padding_fills_dram(const Values& tensors, const Device& device);

/// Why no TTNN call computes an op that the lowering rules have left; empty if one does.
std::string_view why_no_device_form(const Op& op);

}  // namespace tessel
