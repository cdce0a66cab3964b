#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// The parts of an `sdpa` op by name; docs/ir-ops.md gives their meaning. The builders use the current `Builder`.
struct Attention {
  Value q, k, v;
  Value bias{}, outside{}, keep{}, sink{}, position{};
  double scale = 1;
  double softcap = 0;  // 0: none
  std::optional<int64_t> band_low{}, band_high{};
  bool zero_dead_rows = false;
  std::string source{};

  static Attention of(const Op& sdpa);

  int64_t queries() const { return q.dim(2); }
  int64_t keys() const { return k.dim(2); }
  bool banded() const { return band_low || band_high; }
  /// Whether the band hides from each query the keys that come after it.
  bool causal() const { return band_high && (position || *band_high <= std::max<int64_t>(keys() - queries(), 0)); }

  /// The `sdpa` op. Operands after `v` may have any rank up to 4.
  Value build() const;
  /// The band, `bias` and `outside` as one additive mask of rank 4; absent if there is none of them.
  Value build_mask() const;
  /// The same result from products and a softmax.
  Value build_decomposed() const;
};

}  // namespace tessel
