#pragma once

// What the steps that lower convolutions and pools share. They take channels-first ops of one or two spatial axes.

#include "compiler/ir/ir.h"

namespace tessel {

/// The channels-last op that a device has for a convolution or a pool.
inline OpType device_window(const Op& op) {
  return op.is(ops::conv) ? OpType(ops::conv2d) : op.is(ops::max_pool) ? ops::max_pool2d : ops::avg_pool2d;
}

/// The height and the width. A one-dimensional image has one row.
Ints spatial_sizes(Value x);

/// Those of the op's two-dimensional device form, without its activation.
Attributes window_attributes(const Op& op);

/// Whether the windows of a convolution do not overlap, so that they are the rows of a matrix.
bool windows_tile_image(const Op& conv);

bool is_pointwise(const Op& conv);

/// A grouped weight is filled up with zeros, so it grows with the square of the channels. Above 1, they are too many.
double share_of_grouped_limit(const Op& op);

Value with_bias_and_activation(Value x, const Op& conv);

/// Applies a binary op as a balanced tree, which rounds less than a chain.
Value combine_in_pairs(OpType name, Values parts);

/// Computes a few columns more than are wanted, and slices them off. Absent unless TTNN cannot do with so few.
Value widen_narrow_conv(const Op& op);

/// Any pool, as a few strided slices for each axis.
Value pool_by_slices(const Op& op);

}  // namespace tessel
