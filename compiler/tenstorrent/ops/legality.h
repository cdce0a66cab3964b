#pragma once

// What TTNN accepts, and how much L1 it then needs. The policies, the planner and the checker all ask here.

#include "compiler/tenstorrent/device.h"
#include "compiler/tenstorrent/ops/sharding.h"
#include "runtime/ops/op.h"

namespace tessel {

/// How many tiles the accumulator holds.
constexpr int64_t accumulator_tiles(bool f32_sums) { return f32_sums ? 4 : 8; }

/// One TTNN call with everything about it chosen. `config` takes the place of `op.config`.
struct DeviceCall {
  const Device& device;
  const OpCall& op;
  OperandTypes operands;
  std::span<const TensorType> results;
  const ProgramConfig& config;

  /// Null if absent.
  const TensorType* operand(size_t index) const { return index < operands.size() ? operands[index] : nullptr; }
  const TensorType& in(size_t index = 0) const { return *operands[index]; }
  const TensorType& out() const { return results.front(); }
  /// TTNN's own default differs from op to op, so a call without a compute config counts as the costlier case.
  bool f32_accumulation() const { return !op.compute || op.compute->f32_accumulation; }
  int64_t accumulator_tiles() const { return tessel::accumulator_tiles(f32_accumulation()); }
};

/// The rule that a call breaks, or else what it needs besides its operands and results. Sizes are never below TTNN's.
struct Verdict {
  std::string_view broken_rule{};
  int64_t scratch_bytes = 0;    // circular buffers, which grow up from the reserved region of each core
  int64_t temporary_bytes = 0;  // an L1 tensor that is allocated before the results and freed after the call
  bool view = false;            // the result is the first operand's buffer
  bool copies_in_dram = false;  // it may make a copy of each of its tensors there on the way

  bool legal() const { return broken_rule.empty(); }
};

Verdict judge(const DeviceCall& call);

/// Of a `slice`, `concat`, `pad` or `broadcast` that cuts through tiles. Their kernels hold up to three rows and a bit.
inline int64_t longest_row_bytes(const Device& device) { return device.l1_usable_bytes() / 4; }
/// The parts that `concat` takes in one device program.
inline constexpr int64_t kMostJoinedAtOnce = 47;

/// Wormhole has a hardware fault at HiFi4 with f32 sums.
inline Fidelity highest_fidelity(const Device& device, bool f32_sums) {
  return f32_sums && device.arch == "wormhole_b0" ? Fidelity::HiFi3 : Fidelity::HiFi4;
}

/// What a call takes of each core's L1: its tensors, temporaries and scratch.
int64_t l1_bytes_needed(const DeviceCall& call, const Verdict& verdict);

/// Also refuses a call that would not fit even if L1 held nothing else.
Verdict judge_in_empty_l1(const DeviceCall& call);

/// Where an op's tensors may lie at best, each allowing those before it. Its rule may allow less.
enum class Reach : uint8_t { Dram, Interleaved, Sharded };

Reach operand_reach(const OpCall& op);
Reach result_reach(const OpCall& op);

}  // namespace tessel
