#pragma once

// The formulas that the records of the device ops name.

#include "compiler/tenstorrent/cost/cost.h"

namespace tessel::costs {

/// How many pages a kernel that reads in bursts has in flight.
inline constexpr double kBurst = 32;

/// One device program.
inline Cost program(const Machine& machine, double cycles, double dram_bytes) {
  return {.kernel_us = machine.microseconds(machine.launch_cycles + cycles),
          .dispatch_us = machine.dispatch_us,
          .dram_bytes = dram_bytes};
}

inline Cost program(const Machine& machine, const Traffic& traffic, double compute = 0) {
  return program(machine, traffic.cycles(compute), traffic.dram_bytes());
}

/// The cores that have work when there are `parts` of it.
inline int64_t cores_for(const Machine& machine, int64_t parts) {
  return std::clamp<int64_t>(parts, 1, machine.device.grid.cores());
}

/// A config's field, which a hand-written call may have left out.
inline int64_t field(const DeviceCall& call, std::string_view name, int64_t fallback) {
  return std::max<int64_t>(call.config.fields.integer(name, fallback), 1);
}

/// Copying a tensor to another memory config.
Cost copy(const Machine& machine, const TensorType& from, const TensorType& to);

using Formula = Cost(const Machine&, const DeviceCall&);

Formula nothing, transfer;
Formula matmul, sdpa, sdpa_decode, conv, pool;
Formula elementwise, norm, softmax, reduce, rotary;
Formula move, fill_padding, to_layout, reshape, transpose, rearrange, heads, embedding, write_cache, stream;

/// The share of the scores that an attention call's band leaves.
double visible_share(const DeviceCall& call, int64_t chunk);

}  // namespace tessel::costs
