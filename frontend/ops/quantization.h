#pragma once

// What the quantised ops share.

#include "compiler/ops/build.h"

namespace tessel::frontend {

/// Absent if `x` is.
Value f32(Value x);
/// Codes less their zero point, if there is one, as f32.
Value centred(Value x, Value zero);
/// A scale or zero point, given for the whole tensor, along an axis or by blocks, in a shape that broadcasts to `x`.
Value spread(Value parameter, Value x, int64_t axis, int64_t block = 0);
/// Rounds and saturates a value that has been divided by its scale.
Value quantized(Value x, Value zero, DType dtype, bool saturate = true);

}  // namespace tessel::frontend
