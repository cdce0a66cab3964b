#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// Whether `factor` holds one number, or one for each index along `axis` of `x`, and leaves the type of `x` as it is.
inline bool is_per_channel(Value factor, Value x, int64_t axis) {
  Shape channels(x.rank(), 1);
  channels[normalize_axis(axis, x.rank())] = x.dim(axis);
  return factor.dtype() == x.dtype() && broadcasts_to(factor.shape(), channels);
}

}  // namespace tessel
