#pragma once

// Cutting a number of tiles evenly.

#include <algorithm>

#include "runtime/device/footprint.h"

namespace tessel {

inline int64_t largest_divisor(int64_t number, int64_t limit) {
  int64_t divisor = std::max<int64_t>(std::min(number, limit), 1);
  while (number % divisor != 0) --divisor;
  return divisor;
}

/// The largest block of at most `area` tiles that divides `whole`; the squarest among equals. A contiguous one is one
/// row, or whole rows.
inline Extent largest_block(Extent whole, int64_t area, bool contiguous) {
  auto merit = [](Extent block) { return std::pair(block.height * block.width, -block.height - block.width); };
  Extent best{1, 1};
  for (int64_t width = std::min(whole.width, area); width >= 1; --width) {
    if (whole.width % width != 0) continue;
    const Extent block{contiguous && width != whole.width ? 1 : largest_divisor(whole.height, area / width), width};
    if (merit(block) > merit(best)) best = block;
  }
  return best;
}

}  // namespace tessel
