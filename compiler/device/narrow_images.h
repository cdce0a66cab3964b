#pragma once

#include <cstdint>

namespace tessel {

inline constexpr int64_t kNarrowestResult = 3;

/// A convolution's cores list the rows of pixels that they compute, in room for 14 to each tile of 32 pixels. Images
/// one pixel wide have a longer list, and pointwise convolutions none.
inline bool overflows_row_list(int64_t image_width, int64_t result_width, int64_t result_rows) {
  return image_width > 1 && result_width < kNarrowestResult && result_rows > 14;
}

}  // namespace tessel
