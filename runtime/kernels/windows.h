#pragma once

#include "runtime/kernels/products.h"

namespace tessel {

/// A sliding window: each list has one entry for each spatial axis.
struct Window {
  Ints kernel, strides, dilations, pads_before, pads_after;

  int64_t rank() const { return std::ssize(kernel); }
  /// The distance from the first tap to just past the last.
  int64_t extent(int64_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
};

// Images are channels-last here, `[N, spatial..., C]`, and the result's shape decides how far the window slides.

/// The weight is `[O, I/groups, kernel...]`, or `[I, O/groups, kernel...]` if `transposed`.
void convolve(const Layer& layer, const Window& window, int64_t groups, bool transposed, const Tensor& result);

enum class Pooling { Max, Mean, MeanWithPads };

/// Both tensors have one wide dtype.
void pool(const Tensor& x, const Window& window, Pooling pooling, const Tensor& result);

}  // namespace tessel
