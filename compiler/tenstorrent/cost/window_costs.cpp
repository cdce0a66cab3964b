// Convolutions and pools: a program that gathers each core's halo, and one that slides the windows over it.

#include <cmath>

#include "compiler/tenstorrent/cost/formulas.h"
#include "compiler/tenstorrent/ops/blocks.h"
#include "compiler/tenstorrent/ops/staging.h"

namespace tessel::costs {
namespace {

/// The part of the result that one core computes, and how many cores share its rows.
struct Part {
  Extent kernel;
  int64_t pixels, columns;  // `columns` counts tiles
  int64_t across, cores;
};

Part part_of(const TensorType& result, Extent kernel) {
  const Layout& layout = result.layout;
  return {kernel, layout.shard[0], ceil_div(layout.shard[1], kTile), shard_counts(layout).width, layout.cores};
}

/// Untilizes the core's own pixels, and copies them and its neighbours' into one padded image.
Cost halo(const Machine& machine, const DeviceCall& call, const TensorType& x, const Part& part) {
  const Attributes& attrs = call.op.attrs;
  const Ints &image = attrs[attr::image], &strides = attrs[attr::strides], &dilations = attrs[attr::dilations];
  const double width = image[2] + attrs[attr::pads_before][1] + attrs[attr::pads_after][1];
  const double own = x.layout.shard[0], channels = x.layout.shard[1];
  const double borrowed = (part.kernel.height - 1) * dilations[0] * width + (part.kernel.width - 1) * dilations[1];
  const double kept = std::min<double>(own, part.pixels * strides[0] * strides[1]);
  const Device& device = machine.device;
  const double copies = (kept + borrowed) * channels * 2 / device.noc_bytes_per_cycle;
  const double crossing = borrowed * channels * 2 * part.cores /
                          (machine.halo_share * device.noc_bytes_per_cycle * std::sqrt(device.grid.cores()));
  const double untilize =
      x.layout.page == Page::Tile ? own / kTile * machine.untilize(ceil_div(x.layout.shard[1], kTile)) : 0;
  Cost cost = program(machine, machine.l1_latency_cycles + machine.overlapped({untilize, copies, crossing}), 0);
  std::swap(cost.halo_us, cost.kernel_us);
  return cost;
}

/// A product whose left side is gathered window by window and tilized, and whose weights one core sends to the others.
Cost convolve(const Machine& machine, const DeviceCall& call, const Part& part) {
  const Attributes& fields = call.config.fields;
  const int64_t rows = ceil_div(part.pixels, kTile), channels = call.in().dim(-1);
  const int64_t block = std::min(rows, ceil_div(field(call, "act_block_h_override", part.pixels), kTile));
  const double depth = part.kernel.height * ceil_div(part.kernel.width * round_up(channels, 8), kTile);
  const Extent subblock = largest_block({block, part.columns}, call.accumulator_tiles(), true);
  const bool by_height = part.across == 1 && call.in().layout.sharding != Sharding::Block;
  const int64_t senders = by_height ? 1 : std::max(shard_counts(call.in().layout).width, part.across);
  const int64_t steps = senders * (!by_height && fields.flag("full_inner_dim") ? 1 : part.kernel.height);
  const double tiles = rows * part.columns;

  // Cores that share rows take turns to gather a slice of the channels and multicast it.
  const double sent = by_height ? 0 : machine.relay(tile_bytes(call.out().dtype)) / machine.relay_passes;
  const double gather = rows * depth * (machine.gather_cycles / senders + sent);
  const double products = tiles * (depth * machine.product(call, subblock) + machine.activation(call.op) +
                                   machine.matrix_pass_cycles + steps * machine.pack(call)) +
                          rows * depth * machine.matrix_pass_cycles / senders;
  // Height shards keep all their weights from one block to the next.
  const int64_t weight_bytes =
      tile_bytes(call.op.attrs.has(attr::weights_dtype) ? call.op.attrs[attr::weights_dtype] : DType::BF16);
  const double weight_tiles = depth * part.columns * (by_height ? 1 : ceil_div(rows, block));
  const double weights = weight_tiles * machine.relay(weight_bytes);
  const double compute =
      fields.flag("enable_act_double_buffer") ? machine.overlapped({gather, products}) : gather + products;
  const double cycles =
      fields.flag("enable_weights_double_buffer") ? machine.overlapped({compute, weights}) : compute + weights;
  return program(
      machine,
      machine.dram_latency_cycles + ceil_div(rows, block) * steps * machine.step_cycles / (by_height ? 2 : 1) + cycles,
      weight_tiles * part.across * weight_bytes);
}

/// Reads each window's pixels one by one, at most eight tiles of channels at a time.
Cost reduce_windows(const Machine& machine, const DeviceCall& call, const Part& part) {
  const double pixels = std::min(part.pixels, call.out().dim(-2));
  return program(
      machine, pixels * part.kernel.height * part.kernel.width * ceil_div(part.columns, 8) * machine.window_cycles, 0);
}

using Kernel = Cost(const Machine&, const DeviceCall&, const Part&);

/// An image in DRAM is sharded first, and the result written back. Without legal shards, even ones are assumed.
Cost sliding(const Machine& machine, const DeviceCall& call, Extent window, Kernel* kernel) {
  const Device& device = machine.device;
  if (const auto staging = is_staged(call) ? stage(call) : std::nullopt) {
    std::vector<const TensorType*> operands;
    Cost cost = sliding(machine, staging->call(call, operands), window, kernel);
    return (cost += copy(machine, call.in(), staging->image)) += copy(machine, staging->result, call.out());
  }
  TensorType x = call.in(), result = call.out();
  if (!result.layout.sharded()) {
    const bool tall = tile_extent(result).height >= device.grid.cores();
    result.layout = tall ? split_into(result, Sharding::Height, {device.grid.cores(), 1}, device)
                         : split_into(result, Sharding::Block, {device.grid.y, device.grid.x}, device);
  }
  if (!x.layout.sharded()) {
    x.layout = split_into(x, result.layout.sharding, shard_counts(result.layout), device);
    x.layout.page = call.in().layout.page;
    x.layout.shard[1] = std::min(x.layout.shard[1], round_up(x.dim(-1), 8));
  }
  const Part part = part_of(result, window);
  Cost cost = halo(machine, call, x, part);
  cost += kernel(machine, call, part);
  if (!call.in().layout.sharded()) cost += copy(machine, call.in(), x);
  if (!call.out().layout.sharded()) cost += copy(machine, result, call.out());
  return cost;
}

}  // namespace

Cost conv(const Machine& machine, const DeviceCall& call) {
  return sliding(machine, call, {call.in(1).dim(2), call.in(1).dim(3)}, convolve);
}

Cost pool(const Machine& machine, const DeviceCall& call) {
  const Ints& kernel = call.op.attrs[attr::kernel];
  return sliding(machine, call, {kernel[0], kernel[1]}, reduce_windows);
}

}  // namespace tessel::costs
