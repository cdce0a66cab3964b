// `matmul` and `linear`. Each core computes its part of the result block by block, and each block in steps along K.
// While it multiplies one step's operands, those of the next arrive.

#include "compiler/tenstorrent/cost/formulas.h"
#include "compiler/tenstorrent/ops/product.h"

namespace tessel::costs {
namespace {

/// A program config, in tiles.
struct Schedule {
  Extent per_core, block, subblock;
  int64_t k_step;
  bool fused_batch;
  bool by_batch = false;  // cores take matrices of their own, and share nothing
};

Schedule configured(const DeviceCall& call, const Product& product) {
  const int64_t k_step = field(call, "in0_block_w", 1);
  Extent per_core{field(call, "per_core_M", 1), field(call, "per_core_N", 1)};
  if (call.config.kind == "MatmulDramSharded") {  // its per_core_N is only where the result is stored
    per_core.width = ceil_div(product.n, call.device.dram_banks);
    return {per_core, per_core, {1, std::min<int64_t>(per_core.width, call.accumulator_tiles())}, k_step, true};
  }
  const Extent subblock{field(call, "out_subblock_h", 1), field(call, "out_subblock_w", 1)};
  if (call.config.kind == "MatmulBatched")
    return {per_core, {std::min(per_core.height, product.m), per_core.width}, subblock, k_step, true, true};
  const Extent block{field(call, "out_block_h", per_core.height), field(call, "out_block_w", per_core.width)};
  return {per_core, block, subblock, k_step, call.config.fields.flag("fuse_batch")};
}

/// What TTNN picks for a call without a config: it never folds the batch, and cuts a narrow result one way only.
Schedule automatic(const DeviceCall& call, const Product& product) {
  constexpr int64_t kLargestBlock = 16, kNarrow = 8;
  const Grid grid = call.device.grid;
  const int64_t m = product.m, n = product.n;
  Extent per_core{ceil_div(m, grid.y), ceil_div(n, grid.x)};
  int64_t k_step = product.k % 2 == 0 ? 2 : 1;
  if (m <= kLargestBlock || n > kNarrow * m)
    per_core = {m, ceil_div(n, grid.cores())};
  else if (n <= kLargestBlock || m > kNarrow * n)
    per_core = {ceil_div(m, grid.cores()), n};
  else
    k_step = product.k % grid.x == 0 ? std::min(product.k / grid.x, kLargestBlock) : 1;
  auto even_part = [&](int64_t size) { return ceil_div(size, ceil_div(size, kLargestBlock)); };
  const Extent block{even_part(per_core.height), even_part(per_core.width)};
  const int64_t width = std::min<int64_t>(block.width, 2);
  return {per_core, block, {std::min(block.height, call.accumulator_tiles() / width), width}, k_step, false};
}

/// The time for a step's tiles of one operand to reach the cores that use them.
double feed(const Machine& machine, const TensorType& operand, int64_t tiles, bool multicast) {
  const int64_t bytes = tile_bytes(operand.dtype);
  const double one_pass = tiles * bytes / machine.device.noc_bytes_per_cycle;
  const Layout& layout = operand.layout;
  if (layout.buffer == Buffer::L1 && layout.sharded())
    return layout.sharding == Sharding::Height
               ? 0
               : machine.step_cycles + std::max(machine.relay_passes - 1, 1.0) * one_pass;
  const double latency = layout.buffer == Buffer::Dram ? machine.dram_latency_cycles : machine.l1_latency_cycles;
  if (multicast) return latency + machine.step_cycles + tiles * machine.relay(bytes);
  if (layout.sharded()) return one_pass;  // a bank's own reader asks for the next block before this one is there
  return latency + tiles * machine.page_cycles + one_pass;
}

}  // namespace

Cost matmul(const Machine& machine, const DeviceCall& call) {
  const Product product = Product::of(call);
  const auto [per_core, block, subblock, k_step, fused_batch, by_batch] =
      call.config ? configured(call, product) : automatic(call, product);
  const TensorType &a = call.in(0), &b = call.in(1), &result = call.out();
  const int64_t rows = fused_batch ? product.batches * product.m : product.m;
  const Extent parts{ceil_div(rows, per_core.height), ceil_div(product.n, per_core.width)};
  const int64_t cores = cores_for(machine, parts.height * parts.width);
  const double blocks = static_cast<double>(fused_batch ? 1 : product.batches) *
                        ceil_div(parts.height * parts.width, cores) * ceil_div(per_core.height, block.height) *
                        ceil_div(per_core.width, block.width);
  const double steps = std::max<int64_t>(ceil_div(product.k, k_step), 1), area = block.height * block.width;

  // An operand is read once for each row or column of cores that shares it. The last ones may hold less.
  const double a_tiles = static_cast<double>(rows) / (parts.height * per_core.height) * block.height * k_step;
  const double b_tiles = static_cast<double>(product.n) / (parts.width * per_core.width) * block.width * k_step;
  // A is read and the result written over the NoC that suits DRAM less.
  Traffic left(machine, cores), right(machine, cores);
  if (!a.layout.sharded()) left.read(a, a_tiles * (by_batch ? cores : parts.height), kBurst);
  if (b.layout.buffer == Buffer::Dram || !b.layout.sharded())
    right.read(b, b_tiles * (by_batch ? cores : parts.width), kBurst);
  const double arrival = std::max({feed(machine, a, block.height * k_step, parts.width > 1),
                                   feed(machine, b, block.width * k_step, parts.height > 1 && !by_batch),
                                   left.shared() / machine.product_share, left.shared() + right.shared()});
  const double compute = area * (k_step * machine.product(call, subblock) + machine.pack(call));

  // The last step adds the bias and applies the activation, and the block leaves as it is done.
  Traffic output(machine, cores);
  const double tiles = page_count(result), subblock_tiles = subblock.height * subblock.width;
  if (!result.layout.sharded() || call.config.kind == "MatmulDramSharded")
    output.write(result, tiles / blocks, subblock_tiles);
  const double finish = area * (machine.activation(call.op) + (call.operand(2) ? machine.matrix_pass_cycles : 0));
  const double last = machine.overlapped({compute + finish, output.writer(), output.shared() / machine.product_share});
  // The share of the peak that a bank's own reader gets was measured beside its multiplying.
  const bool banked = call.config.kind == "MatmulDramSharded";
  const double step = banked ? std::max(arrival, compute) : machine.overlapped({arrival, compute});
  const double cycles =
      arrival + blocks * (steps - 1) * step + (blocks - 1) * machine.overlapped({arrival, last}) + last;
  return program(machine, machine.step_cycles + cycles,
                 blocks * (steps * (left.dram_bytes() + right.dram_bytes()) + output.dram_bytes()));
}

}  // namespace tessel::costs
