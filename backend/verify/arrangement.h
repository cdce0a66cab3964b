#pragma once

#include "runtime/core/tensor.h"

namespace tessel {

/// `actual` with its elements in the order of `expected`, which has as many.
///
/// Passes put channels last and heads first, and then flatten the result, so a shape does not say which axis is which.
/// The values do: of all orders of either tensor's axes, this takes the one under which they agree best.
Tensor arranged_like(const Tensor& actual, const Tensor& expected);

}  // namespace tessel
