#pragma once

#include <algorithm>

#include "compiler/tenstorrent/ops/legality.h"
#include "runtime/core/type.h"

namespace tessel {

/// The next head size that decode attention computes whole. It works through a head one accumulator of tiles at a
/// time, and drops what is left over.
inline int64_t decode_head_width(int64_t width, bool f32_sums) {
  const int64_t accumulator = accumulator_tiles(f32_sums) * kTile;
  return round_up(width, width > accumulator ? accumulator : kTile);
}

/// The K chunk of a decode call without a config: the largest power of two, up to 512, that divides the keys.
inline int64_t default_decode_chunk(int64_t keys) { return std::min<int64_t>(keys & -keys, 512); }

}  // namespace tessel
