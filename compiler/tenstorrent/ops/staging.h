#pragma once

// Given an image in DRAM, TTNN would slice and shard it by rules of its own, which can fail or give wrong results.
// So a convolution or a pool in DRAM runs in three steps: into shards that we choose, the window, and back.

#include "compiler/tenstorrent/ops/legality.h"

namespace tessel {

/// The two moves need a little scratch beside the shards.
inline constexpr double kStagedShareOfL1 = 0.95;

/// The middle step.
struct Staging {
  TensorType image, result;
  ProgramConfig config;
  int64_t l1_bytes = 0;  // of each core

  /// `operands` is where the call keeps its list of them.
  DeviceCall call(const DeviceCall& in_dram, std::vector<const TensorType*>& operands) const;
};

/// Whether the call is a convolution or a pool that runs so.
bool is_staged(const DeviceCall& call);

/// The legal shards on the most cores that need at most `share` of L1. If none does, those that need the least.
/// Absent if no shards are legal.
std::optional<Staging> stage(const DeviceCall& call, double share = kStagedShareOfL1);

inline bool fits(const std::optional<Staging>& staging, const Device& device, double share = kStagedShareOfL1) {
  return staging && staging->l1_bytes <= share * device.l1_usable_bytes();
}

}  // namespace tessel
