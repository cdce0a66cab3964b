#pragma once

#include <optional>

#include "runtime/ops/op.h"

namespace tessel {

/// The operands and attributes of the `sdpa` op, which docs/ir-ops.md defines. The tensors may have any dtypes.
struct Sdpa {
  Tensor q, k, v;
  Tensor bias{}, outside{}, keep{}, sink{}, position{};
  double scale = 1;
  double softcap = 0;  // 0: none
  std::optional<int64_t> band_low{}, band_high{};
  bool zero_dead_rows = false;
  std::optional<ComputeConfig> card{};  // to round as a card does with this config

  /// Computes in f32, a block of keys at a time, so that memory does not grow with the score matrix.
  void run(const Tensor& result) const;
};

}  // namespace tessel
