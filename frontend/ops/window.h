#pragma once

#include "frontend/node.h"

namespace tessel::frontend {

/// A sliding window, with one entry for each spatial axis.
struct Window {
  Ints kernel, strides, dilations, before, after;

  /// From the node's attributes, for an input with these spatial sizes.
  Window(const Node& n, const Shape& image, Ints kernel_shape);

  size_t rank() const { return kernel.size(); }
  /// The distance from the first element under the window to the last, inclusive.
  int64_t span(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// Pads an axis by `total`, with an odd element where `auto_pad` wants it.
  void share_padding(const Node& n, size_t axis, int64_t total);
  /// Without `kernel`, which convolutions take from their weight.
  Attributes attributes() const;
};

/// The sizes after the batch and channel axes.
Shape spatial_shape(Value x);

/// The convolution that the node's attributes describe.
Value convolve(const Node& n, Value x, Value weight, Value bias);

Attributes pool_attributes(const Node& n, const Window& window);
Value average_pool(const Node& n, Value x);

}  // namespace tessel::frontend
