#pragma once

#include "compiler/tenstorrent/ops/legality.h"

namespace tessel {

/// The sizes of a `matmul` or `linear`, in tiles.
struct Product {
  int64_t batches, m, k, n;
  bool batched_b;

  static Product of(const DeviceCall& call) {
    const TensorType& a = call.in(0);
    const Extent all = tile_extent(a);
    const int64_t m = a.rank() >= 2 ? ceil_div(a.dim(-2), kTile) : 1;
    const TensorType& b = call.in(1);
    return {all.height / std::max<int64_t>(m, 1), m, all.width, tile_extent(call.out()).width,
            b.elements() != b.dim(-2) * b.dim(-1)};
  }

  /// The rows that a config divides among the cores: those of all batches if they can share B.
  int64_t fused_m() const { return batched_b ? m : batches * m; }
};

}  // namespace tessel
