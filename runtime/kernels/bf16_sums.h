#pragma once

#include "runtime/ops/op.h"

namespace tessel {

/// Matrix products as a card's matrix engine adds them up in a bf16 accumulator.
struct Bf16Sums {
  Fidelity fidelity = Fidelity::HiFi2;
  int64_t block = 2 * kTile;  // the terms that are summed in the accumulator, before it is added to the total in L1
  int64_t step = 16;          // the terms that are summed between two roundings
  bool resumes = false;       // the last block goes on from the total, as it does where no bias follows

  /// Absent unless the op runs on a card and asks for such sums.
  static std::optional<Bf16Sums> of(const OpCall& op);

  /// `a` is `[rows, depth]`, and `b` is `[depth, columns]`, or `[columns, depth]` if `transposed`. All are dense.
  void multiply(const float* a, const float* b, bool transposed, int64_t rows, int64_t depth, int64_t columns,
                float* result) const;
};

}  // namespace tessel
