#pragma once

#include "runtime/core/type.h"

namespace tessel {

/// The next head size that decode attention computes whole. It works through a head one accumulator of tiles at a
/// time, and drops what is left over.
inline int64_t decode_head_width(int64_t width, bool f32_sums) {
  const int64_t accumulator = (f32_sums ? 4 : 8) * kTile;
  return round_up(width, width > accumulator ? accumulator : kTile);
}

}  // namespace tessel
