#pragma once

#include "runtime/core/dtype.h"

namespace tessel {

// The encodings of the floats narrower than f32. Callers use `convert`, which covers every pair of dtypes.
void widen_floats(DType from, const void* source, float* target, int64_t count);
void narrow_floats(const float* source, DType to, void* target, int64_t count, bool saturate);

/// The same for the floats that take one byte.
float decode_byte_float(DType from, uint8_t code);
uint8_t encode_byte_float(float value, DType to, bool saturate);

}  // namespace tessel
