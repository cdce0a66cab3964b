#pragma once

// What the rules of the device ops share. Their figures were observed on TTNN 0.81.1.

#include <algorithm>

#include "compiler/tenstorrent/ops/legality.h"

namespace tessel::rules {

inline constexpr int64_t kBf16Tile = 2048;
inline constexpr int64_t kF32Tile = 4096;

inline Verdict refuse(std::string_view rule) { return {.broken_rule = rule}; }
inline Verdict needs(int64_t scratch_bytes) { return {.scratch_bytes = scratch_bytes}; }

/// For a call in which TTNN sizes its buffers to the L1 that it finds free, which is then all given to it.
inline Verdict needs_all_l1(const DeviceCall& call) { return needs(call.device.l1_usable_bytes()); }

/// For a kernel that takes `preferred` bytes if it can, and otherwise shrinks, down to `least`.
inline Verdict needs_up_to(const DeviceCall& call, int64_t preferred, int64_t least) {
  return needs(std::min(preferred, std::max(least, call.device.l1_usable_bytes())));
}

inline int64_t tile_of(const TensorType& type) { return tile_bytes(type.dtype); }
inline bool is_tiled(const TensorType& type) { return type.layout.page == Page::Tile; }
inline bool is_block_float(const TensorType& type) { return type.dtype == DType::BFP8 || type.dtype == DType::BFP4; }
inline bool is_activation(const TensorType& type) { return type.dtype == DType::BF16 || type.dtype == DType::BFP8; }
inline int64_t tiles(int64_t elements) { return ceil_div(elements, kTile); }
inline bool divides(int64_t part, int64_t whole) { return part > 0 && whole % part == 0; }

/// The bytes of a tile of intermediate sums.
inline int64_t partial_tile(const DeviceCall& call) { return call.f32_accumulation() ? kF32Tile : kBf16Tile; }

/// Whether `test` holds for each operand and result that is on the device.
bool all_tensors(const DeviceCall& call, auto test) {
  auto passes = [&](const TensorType* type) { return !type || !type->layout.on_device() || test(*type); };
  return std::ranges::all_of(call.operands, passes) &&
         std::ranges::all_of(call.results, [&](const TensorType& type) { return passes(&type); });
}

inline int64_t widest_tile(const DeviceCall& call) {
  int64_t widest = kBf16Tile;
  all_tensors(call, [&](const TensorType& type) { return widest = std::max(widest, tile_of(type)); });
  return widest;
}

inline bool all_in_dram(const DeviceCall& call) {
  return all_tensors(call, [](const TensorType& type) { return type.layout.buffer == Buffer::Dram; });
}

inline Grid config_grid(const ProgramConfig& config) {
  return {config.fields.integer("grid_x"), config.fields.integer("grid_y")};
}

/// The shards that TTNN gives the result of a convolution or a pool whose image has these.
Layout window_result(const DeviceCall& call, const Layout& image);
bool is_global_average(const OpCall& op);

}  // namespace tessel::rules
