#pragma once

#include "runtime/device/footprint.h"

namespace tessel {

inline constexpr int64_t kNarrowestResult = 3;

/// A convolution's cores list the runs of pixels that they compute, in room for 14 to each tile of 32 pixels. A run is
/// a row of the result, or a whole image where each window is a pixel further on than the last.
inline bool overflows_row_list(int64_t images, Extent result, bool is_one_column) {
  const int64_t run = is_one_column ? result.height : result.width;
  return run < kNarrowestResult && images * result.height * result.width / run > 14;
}

}  // namespace tessel
