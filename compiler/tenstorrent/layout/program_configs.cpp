#include "compiler/tenstorrent/layout/program_configs.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/tenstorrent/ops/blocks.h"
#include "compiler/tenstorrent/ops/device_op.h"
#include "compiler/tenstorrent/ops/product.h"

namespace tessel {
namespace {

using Take = std::function<bool(const ProgramConfig&)>;

/// The divisors of `number` nearest below each limit, once each.
Ints divisors_near(int64_t number, std::initializer_list<int64_t> limits) {
  Ints divisors;
  for (int64_t limit : limits)
    if (const int64_t divisor = largest_divisor(number, limit); !std::ranges::contains(divisors, divisor))
      divisors.push_back(divisor);
  return divisors;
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

  bool operator==(const Partition&) const = default;
};

class MatmulConfigs {
 public:
  explicit MatmulConfigs(const DeviceCall& call)
      : call_(call), product_(Product::of(call)), a_(call.in().layout), result_(call.out().layout) {}

  void offer(Tuning tuning, const Take& take) const {
    if (tuning != Tuning::Tuned && result_.sharded()) {
      take(recipe());
      return;
    }
    const bool tuned = tuning == Tuning::Tuned;
    const int64_t depth = a_.sharded() ? std::gcd(product_.k, shard_tiles(a_).width) : product_.k;
    const Ints steps =
        tuned ? divisors_near(depth, {a_.sharded() ? depth : 32, 16, 8, 4, 2, 1}) : divisors_near(depth, {4, 1});
    for (const Partition& partition : tuned ? tuned_partitions() : partitions())
      for (const Extent block : blocks(partition, tuned))
        for (int64_t step : steps)
          if (take(config(partition, block, subblock(partition, block), step))) return;
  }

 private:
  int64_t pinned(std::string_view field, int64_t otherwise) const {
    return std::max<int64_t>(call_.config.fields.integer(field, otherwise), 1);
  }

  Grid grid() const { return {pinned("grid_x", call_.device.grid.x), pinned("grid_y", call_.device.grid.y)}; }

  bool reads_own_banks() const {
    const Layout& b = call_.in(1).layout;
    return b.sharded() && b.buffer == Buffer::Dram && a_.sharding == Sharding::Width;
  }

  /// Largest first.
  std::vector<Extent> blocks(const Partition& partition, bool tuned) const {
    const Extent whole = partition.per_core;
    if (partition.by_batch || reads_own_banks()) return {whole};
    std::vector<Extent> all;
    auto add = [&](Extent block) {
      if (tuned) block = {pinned("out_block_h", block.height), pinned("out_block_w", block.width)};
      if (!std::ranges::contains(all, block)) all.push_back(block);
    };
    if (tuned && call_.in(1).layout.sharded())  // a block then spans the core's columns
      for (int64_t height : divisors_near(whole.height, {32, 8, 2, 1})) add({height, whole.width});
    for (int64_t area : tuned ? Ints{512, 256, 128, 64, 16, 1} : Ints{64, 16, 1})
      add(largest_block(whole, area, result_.sharded()));
    return all;
  }

  /// A part whose size has no small divisors makes for poor blocks, so slightly larger ones are tried too.
  std::vector<Partition> tuned_partitions() const {
    std::vector<Partition> all;
    for (const Partition& exact : partitions()) {
      for (int64_t unit : {1, 2, 8}) {
        Partition partition = exact;
        auto& [height, width] = partition.per_core;
        if (!result_.sharded() && !exact.by_batch) {
          if (height > 2 * unit && !a_.sharded()) height = std::min(round_up(height, unit), product_.fused_m());
          if (width > 2 * unit) width = std::min(round_up(width, unit), product_.n);
        }
        partition.per_core = {pinned("per_core_M", height), pinned("per_core_N", width)};
        if (!std::ranges::contains(all, partition)) all.push_back(partition);
      }
    }
    return all;
  }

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
    const Grid grid = this->grid();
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

  int64_t accumulator() const { return call_.accumulator_tiles(); }

  Extent subblock(const Partition& partition, Extent block) const {
    if (partition.by_batch) block = {std::gcd(partition.per_core.height, product_.m), product_.n};
    return largest_block(block, accumulator(), result_.sharded() || partition.by_batch);
  }

  ProgramConfig config(const Partition& partition, Extent block, Extent subblock, int64_t k_step) const {
    const Grid grid = this->grid();
    const Layout& b = call_.in(1).layout;
    if (partition.by_batch && (a_.sharded() || b.sharded())) k_step = product_.k;
    Attributes fields{
        {"in0_block_w", k_step}, {"per_core_M", partition.per_core.height}, {"per_core_N", partition.per_core.width}};
    if (reads_own_banks()) return {"MatmulDramSharded", std::move(fields)};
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

/// Chunks of up to 512, largest first: for each count of chunks, the smallest that covers the length.
Ints even_chunks(int64_t length) {
  const int64_t tiles = std::max<int64_t>(ceil_div(length, kTile), 1);
  Ints chunks;
  for (int64_t size = 16; size >= 1; --size)
    if (size == ceil_div(tiles, ceil_div(tiles, size))) chunks.push_back(size * kTile);
  return chunks;
}

void offer_sdpa(const DeviceCall& call, const Take& take) {
  const bool decode = !call.op.is(ops::sdpa);
  const int64_t keys = call.in(1).dim(2);
  Ints k_chunks = decode ? Ints{512, 256, 128, 64, 32} : even_chunks(keys);
  // Small chunks of K save no traffic, so few of them are tried.
  std::erase_if(k_chunks, [&, largest = k_chunks.front()](int64_t k) {
    return k != largest && 3 * k < keys && !std::has_single_bit<uint64_t>(k);
  });
  for (int64_t q : decode ? Ints{kTile} : even_chunks(call.in(0).dim(2)))
    for (int64_t k : k_chunks)
      if (take(on_grid("Sdpa", call.device.grid, {{"q_chunk_size", q}, {"k_chunk_size", k}}))) return;
}

ProgramConfig sharded_norm(const DeviceCall& call) {
  const Layout& layout = call.in().layout;
  const auto [height, width] = shard_tiles(layout);
  const int64_t subblock = largest_divisor(width, call.accumulator_tiles());
  return on_grid("ShardedNorm", layout.grid, {{"block_h", height}, {"block_w", width}, {"subblock_w", subblock}});
}

void offer_conv(const DeviceCall& call, Tuning tuning, const Take& take) {
  const int64_t rows = shard_tiles(call.out().layout).height;
  for (int64_t block : divisors_near(rows, {rows, 64, 32, 16, 8, 4, 2, 1})) {
    for (const auto& [activations, weights] : {std::pair(1, 1), std::pair(1, 0), std::pair(0, 1), std::pair(0, 0)}) {
      const Attributes fields{{"act_block_h_override", block * kTile},
                              {"enable_act_double_buffer", activations},
                              {"enable_weights_double_buffer", weights}};
      if (take({"Conv2d", fields.with({"full_inner_dim", 0})})) return;
      if (tuning == Tuning::Tuned && call.in().layout.sharding == Sharding::Block &&
          take({"Conv2d", fields.with({"full_inner_dim", 1})}))
        return;
    }
  }
}

}  // namespace

const ConfigFamily kProductConfigs{{"Matmul2D", "Matmul1D", "MatmulBatched", "MatmulDramSharded"},
                                   [](const DeviceCall& call, Tuning tuning, const Take& take) {
                                     if (tuning != Tuning::Defaults || !take({}))
                                       MatmulConfigs(call).offer(tuning, take);
                                   }};

const ConfigFamily kSdpaConfigs{{"Sdpa"}, [](const DeviceCall& call, Tuning tuning, const Take& take) {
                                  if (tuning == Tuning::Tuned || !take({})) offer_sdpa(call, take);
                                }};

const ConfigFamily kNormConfigs{{"ShardedNorm"}, [](const DeviceCall& call, Tuning, const Take& take) {
                                  take(call.in().layout.sharded() ? sharded_norm(call) : ProgramConfig());
                                }};

const ConfigFamily kConvConfigs{{"Conv2d"}, [](const DeviceCall& call, Tuning tuning, const Take& take) {
                                  if (call.out().layout.sharded()) return offer_conv(call, tuning, take);
                                  take({});
                                }};

void offer_configs(const DeviceCall& call, Tuning tuning, const Take& take) {
  const DeviceOp* record = find_device_op(call.op.def);
  if (record && record->configs) return record->configs->offer(call, tuning, take);
  take({});
}

}  // namespace tessel
