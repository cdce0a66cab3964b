#pragma once

#include "compiler/ir/weight.h"

namespace tessel::cpu {

/// A `[K,N]` weight that is `(codes - zeros) * scales`, where blocks of rows share a zero and a scale.
struct FourBitMatrix {
  Weight pairs;          // u8 `[K/2, N]`: the code of an even row in the low half, and that of the next in the high
  Weight zeros, scales;  // `[K/block, N]`; or `zeros` is one number
};

/// Nothing if the weight is not spelled that way.
std::optional<FourBitMatrix> as_four_bit(const Weight& matrix);

}  // namespace tessel::cpu
