#include "compiler/layout/program_configs.h"

#include <algorithm>
#include <numeric>

#include "compiler/device/product.h"

namespace tessel {
namespace {

using Take = std::function<bool(const ProgramConfig&)>;

int64_t largest_divisor(int64_t number, int64_t limit) {
  int64_t divisor = std::max<int64_t>(std::min(number, limit), 1);
  while (number % divisor != 0) --divisor;
  return divisor;
}

/// The largest block of at most `area` tiles that divides `whole`. A contiguous one is one row, or whole rows.
Extent largest_block(Extent whole, int64_t area, bool contiguous) {
  Extent best{1, 1};
  for (int64_t width = std::min(whole.width, area); width >= 1; --width) {
    if (whole.width % width != 0) continue;
    const int64_t height = contiguous && width != whole.width ? 1 : largest_divisor(whole.height, area / width);
    if (height * width > best.height * best.width) best = {height, width};
  }
  return best;
}

ProgramConfig on_grid(std::string kind, Grid grid, Attributes fields) {
  fields.set({"grid_x", grid.x}).set({"grid_y", grid.y});
  return {std::move(kind), std::move(fields)};
}

/// The tiles of a product's result that each core computes.
struct Partition {
  Sharding sharding;
  Extent per_core;
  bool by_batch = false;  // cores take different matrices of the batch
};

class MatmulConfigs {
 public:
  explicit MatmulConfigs(const DeviceCall& call)
      : call_(call), product_(Product::of(call)), a_(call.in().layout), result_(call.out().layout) {}

  void offer(Breadth breadth, const Take& take) const {
    if (breadth != Breadth::Tuned && result_.sharded()) {
      take(recipe());
      return;
    }
    const Ints areas = breadth == Breadth::Tuned ? Ints{1024, 256, 64, 16, 1} : Ints{64, 16, 1};
    const Ints steps = breadth == Breadth::Tuned ? Ints{32, 16, 8, 4, 2, 1} : Ints{4, 1};
    const int64_t depth = a_.sharded() ? std::gcd(product_.k, shard_tiles(a_).width) : product_.k;
    std::vector<ProgramConfig> offered;
    for (const Partition& partition : partitions()) {
      for (int64_t area : areas) {
        const Extent block = largest_block(partition.per_core, area, result_.sharded());
        for (int64_t step : steps) {
          ProgramConfig next = config(partition, block, subblock(partition, block), largest_divisor(depth, step));
          if (std::ranges::count(offered, next) == 0 && take(offered.emplace_back(std::move(next)))) return;
        }
      }
    }
  }

 private:
  ProgramConfig recipe() const {
    const Extent shard = shard_tiles(result_);
    const int64_t k = product_.k;
    const int64_t step = result_.sharding == Sharding::Height  ? k
                         : result_.sharding == Sharding::Block ? std::gcd(k, 2)
                                                               : std::gcd(k, product_.n > 128 ? 2 : 8);
    return config({result_.sharding, shard}, shard, {1, largest_divisor(shard.width, accumulator())}, step);
  }

  /// Those on the most cores first.
  std::vector<Partition> partitions() const {
    const Grid grid = call_.device.grid;
    const int64_t m = product_.fused_m(), n = product_.n;
    if (result_.sharded()) return {{result_.sharding, shard_tiles(result_), product_.batched_b}};
    std::vector<Partition> all{{Sharding::Block, {ceil_div(m, grid.y), ceil_div(n, grid.x)}},
                               {Sharding::Width, {m, ceil_div(n, grid.cores())}},
                               {Sharding::Height, {ceil_div(m, grid.cores()), n}}};
    if (a_.sharded()) {
      const Extent alike = std::ranges::find(all, a_.sharding, &Partition::sharding)->per_core;
      return {{a_.sharding, {shard_tiles(a_).height, alike.width}, product_.batched_b}};
    }
    if (product_.batched_b) {
      const int64_t rows = largest_divisor(m, ceil_div(product_.batches * m, grid.cores()));
      all.push_back({Sharding::Height, {rows, n}, true});
    }
    std::ranges::stable_sort(all, std::greater(), [&](const Partition& partition) {
      const int64_t parts = ceil_div(m, partition.per_core.height) * ceil_div(n, partition.per_core.width);
      const int64_t cores = std::min(parts * (partition.by_batch ? product_.batches : 1), grid.cores());
      return partition.sharding == Sharding::Block ? 2 * cores : cores;  // it alone multicasts both operands
    });
    return all;
  }

  int64_t accumulator() const { return call_.f32_accumulation() ? 4 : 8; }

  Extent subblock(const Partition& partition, Extent block) const {
    if (partition.by_batch) block = {std::gcd(partition.per_core.height, product_.m), product_.n};
    return largest_block(block, accumulator(), result_.sharded() || partition.by_batch);
  }

  ProgramConfig config(const Partition& partition, Extent block, Extent subblock, int64_t k_step) const {
    const Grid grid = call_.device.grid;
    const Layout& b = call_.in(1).layout;
    if (partition.by_batch && (a_.sharded() || b.sharded())) k_step = product_.k;
    Attributes fields{
        {"in0_block_w", k_step}, {"per_core_M", partition.per_core.height}, {"per_core_N", partition.per_core.width}};
    if (b.sharded() && b.buffer == Buffer::Dram) return {"MatmulDramSharded", std::move(fields)};
    fields.set({"out_subblock_h", subblock.height}).set({"out_subblock_w", subblock.width});
    if (partition.by_batch) return on_grid("MatmulBatched", grid, std::move(fields));
    fields.set({"out_block_h", block.height}).set({"out_block_w", block.width});
    fields.set({"fuse_batch", !product_.batched_b});
    if (partition.sharding == Sharding::Block) return on_grid("Matmul2D", grid, std::move(fields));
    return on_grid("Matmul1D", grid, fields.set({"mcast_in0", partition.sharding == Sharding::Width}));
  }

  const DeviceCall& call_;
  const Product product_;
  const Layout& a_;
  const Layout& result_;
};

void offer_sdpa(const DeviceCall& call, const Take& take) {
  const int64_t queries = call.op.is("sdpa") ? call.in(0).dim(2) : 1, keys = call.in(1).dim(2);
  for (int64_t q = 512; q >= kTile; q /= 2) {
    for (int64_t k = 512; k >= kTile; k /= 2) {
      const bool useful = (q == kTile || q / 2 < queries) && (k == kTile || k / 2 < keys);
      if (useful && take(on_grid("Sdpa", call.device.grid, {{"q_chunk_size", q}, {"k_chunk_size", k}}))) return;
    }
  }
}

ProgramConfig sharded_norm(const DeviceCall& call) {
  const Layout& layout = call.in().layout;
  const auto [height, width] = shard_tiles(layout);
  const int64_t subblock = largest_divisor(width, call.f32_accumulation() ? 4 : 8);
  return on_grid("ShardedNorm", layout.grid, {{"block_h", height}, {"block_w", width}, {"subblock_w", subblock}});
}

void offer_conv(const DeviceCall& call, const Take& take) {
  const int64_t rows = shard_tiles(call.out().layout).height;
  for (int64_t block = rows; block >= 1; --block)
    if (rows % block == 0 && take({"Conv2d", {{"act_block_h_override", block * kTile}}})) return;
}

}  // namespace

void offer_configs(const DeviceCall& call, Breadth breadth, const Take& take) {
  const OpCall& op = call.op;
  if (op.is("matmul") || op.is("linear")) {
    if (breadth != Breadth::Defaults || !take({})) MatmulConfigs(call).offer(breadth, take);
  } else if (op.is("sdpa") || op.is("sdpa_decode")) {
    if (breadth == Breadth::Tuned || !take({})) offer_sdpa(call, take);
  } else if ((op.is("layer_norm") || op.is("rms_norm")) && call.in().layout.sharded()) {
    take(sharded_norm(call));
  } else if (op.is("conv2d") && call.out().layout.sharded()) {
    offer_conv(call, take);
  } else {
    take({});
  }
}

}  // namespace tessel
