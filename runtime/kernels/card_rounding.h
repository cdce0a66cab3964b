#pragma once

// The ways in which a card shortens a float.

#include <bit>
#include <cmath>

#include "runtime/ops/op.h"

namespace tessel {

inline float with_bits(float x, uint32_t added, uint32_t kept) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(x) + added) & kept);
}

inline float truncated(float x, int mantissa_bits) { return with_bits(x, 0, ~0U << (23 - mantissa_bits)); }

inline float nearest_bf16(float x) { return with_bits(x, 0x7FFF + (std::bit_cast<uint32_t>(x) >> 16 & 1), 0xFFFF0000); }

/// The engine multiplies in up to four phases (tt-isa-documentation, SrcASrcB.md). Phase 0 takes the top 6 mantissa
/// bits of the left factor and the top 4 of the right one. Phase 1 adds 5 more bits of the right factor, phase 2 adds 4
/// more of the left one, and phase 3 multiplies the two remainders. That last term is below 2^-10 of the product, so
/// HiFi3, which leaves it out, is computed like HiFi4.
inline int mantissa_bits_used(Fidelity fidelity, bool left) {
  if (left) return fidelity <= Fidelity::HiFi2 ? 6 : 10;
  return fidelity == Fidelity::LoFi ? 4 : 9;
}

/// What a norm over `width` elements multiplies its result by. A sharded one takes its means within each core and then
/// across the cores, with factors that are rounded to bf16.
inline double norm_gain(const OpCall& norm, int64_t width) {
  const int64_t shard = norm.config.fields.integer("block_w", 0) * kTile;
  if (shard <= 0) return 1;
  const auto cores = static_cast<float>(ceil_div(width, shard));
  return 1 / std::sqrt(static_cast<double>(nearest_bf16(cores / width)) * nearest_bf16(1 / cores) * width);
}

}  // namespace tessel
