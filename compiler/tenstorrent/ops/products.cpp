// `matmul` and `linear`, under each of TTNN's program configs.

#include "compiler/tenstorrent/ops/product.h"
#include "compiler/tenstorrent/ops/records.h"

namespace tessel::rules {
namespace {

/// How a config cuts the result, in tiles: a part for each core, computed block by block and subblock by subblock.
struct Blocking {
  int64_t k_step;
  Extent per_core, block, subblock;

  explicit Blocking(const Attributes& fields)
      : k_step(fields.integer("in0_block_w")),
        per_core{fields.integer("per_core_M"), fields.integer("per_core_N")},
        block{fields.integer("out_block_h", per_core.height), fields.integer("out_block_w", per_core.width)},
        subblock{fields.integer("out_subblock_h", 1), fields.integer("out_subblock_w", 1)} {}
};

bool divides(Extent part, Extent whole) {
  return rules::divides(part.height, whole.height) && rules::divides(part.width, whole.width);
}

/// Whether the parts follow one another in a shard's memory.
bool contiguous(Extent part, Extent whole) { return part.width == whole.width || part.height == 1; }

std::string_view blocking_fault(const DeviceCall& call, const Product& product, const Blocking& blocking) {
  const auto& [k_step, per_core, block, subblock] = blocking;
  if (!rules::divides(k_step, product.k)) return "in0_block_w must divide K";
  if (per_core.height <= 0 || per_core.width <= 0 || !divides(block, per_core) || !divides(subblock, block))
    return "the subblock must divide the block, and the block a core's part";
  if (subblock.height * subblock.width > call.accumulator_tiles()) return "the subblock exceeds the accumulator";
  if (call.out().layout.sharded() && !(contiguous(subblock, per_core) && contiguous(block, per_core)))
    return "with a sharded result, blocks and subblocks are one tile high or as wide as the shard";
  const Layout& a = call.in().layout;
  if (a.sharded() && !rules::divides(k_step, shard_tiles(a).width)) return "in0_block_w must divide A's shard width";
  return {};
}

/// TTNN derives the result's shards from the config, whatever is asked for.
bool result_matches(const DeviceCall& call, Sharding sharding, Extent per_core) {
  const Layout& layout = call.out().layout;
  return !layout.sharded() || (layout.sharding == sharding && shard_tiles(layout) == per_core);
}

/// The buffers of a block of results: the output, the partial sums unless they can share it, and the bias.
int64_t output_bytes(const DeviceCall& call, Extent block, bool output_in_place, bool partials_may_share) {
  const int64_t out_tile = tile_of(call.out());
  int64_t tile = output_in_place ? 0 : out_tile;
  if (!partials_may_share || partial_tile(call) != out_tile) tile += std::max(partial_tile(call), out_tile);
  return block.height * block.width * tile + (call.operand(2) ? block.width * tile_of(call.in(2)) : 0);
}

/// TTNN launches most of what this refuses, but its readers then overrun their blocks.
std::string_view multicast_b_fault(const DeviceCall& call, const Product& product, const Blocking& blocking) {
  const Layout& b = call.in(1).layout;
  if (!b.sharded()) return {};
  if (b.buffer != Buffer::Dram || call.config.kind != "Matmul2D" || product.batched_b ||
      call.op.attrs[attr::transpose_b])
    return "a multicast config reads B interleaved, and the 2D one also a plain matrix from the DRAM banks";
  if (blocking.block.width != blocking.per_core.width || blocking.per_core.width < shard_tiles(b).width)
    return "with B over the DRAM banks, out_block_w = per_core_N, and no less than a bank's share";
  return {};
}

Verdict multicast(const DeviceCall& call, const Product& product, const Blocking& blocking) {
  const Attributes& fields = call.config.fields;
  const Layout& a = call.in().layout;
  const bool sharded_result = call.out().layout.sharded();
  const bool fused = fields.flag("fuse_batch");
  if (const auto fault = multicast_b_fault(call, product, blocking); !fault.empty()) return refuse(fault);
  if (fused && product.batched_b) return refuse("fuse_batch needs an unbatched B");
  if (!fused && (a.sharded() || sharded_result)) return refuse("shards need fuse_batch");

  const Sharding sharding = call.config.kind == "Matmul2D" ? Sharding::Block
                            : fields.flag("mcast_in0")     ? Sharding::Width
                                                           : Sharding::Height;
  const int64_t m = fused ? product.fused_m() : product.m;
  const Extent parts{ceil_div(m, blocking.per_core.height), ceil_div(product.n, blocking.per_core.width)};
  const Grid grid = config_grid(call.config);
  if (sharding == Sharding::Width && blocking.per_core.height != m) return refuse("mcast_in0 needs per_core_M = M");
  if (sharding == Sharding::Height && blocking.per_core.width != product.n)
    return refuse("a 1D config without mcast_in0 needs per_core_N = N");
  if (blocking.per_core.height > m || blocking.per_core.width > product.n)
    return refuse("a core's part is no larger than the result");
  if (sharding == Sharding::Block ? parts.height > grid.y || parts.width > grid.x
                                  : parts.height * parts.width > grid.cores())
    return refuse("the result has more parts than the grid has cores");
  if (!result_matches(call, sharding, blocking.per_core)) return refuse("the result's shards are the cores' parts");
  if (a.sharded() && (a.sharding != sharding || shard_tiles(a).height != blocking.per_core.height))
    return refuse("A must be sharded like the result, with per_core_M rows");
  if (a.sharded() && (a.grid.x > grid.x || a.grid.y > grid.y)) return refuse("A's cores must lie in the grid");

  if (sharding != Sharding::Block && (a.sharded() || sharded_result) && grid.x != call.device.grid.x)
    return refuse("a 1D config with shards spans the device's columns");

  const int64_t depth = product.k > blocking.k_step || (!fused && product.batches > 1) ? 2 : 1;
  int64_t a_tiles = depth * blocking.block.height * blocking.k_step;
  if (a.sharding == Sharding::Height) {
    const bool read_in_place = product.k == blocking.k_step && blocking.block.height == blocking.per_core.height;
    a_tiles = read_in_place ? 0 : blocking.per_core.height * product.k;
  } else if (shard_counts(a).width > parts.width) {
    a_tiles *= 2;  // cores that only send A have a buffer of their own
  }
  const int64_t b_tiles = depth * blocking.block.width * blocking.k_step;
  const bool one_block = blocking.block == blocking.per_core;
  return needs(a_tiles * tile_of(call.in(0)) + b_tiles * tile_of(call.in(1)) +
               output_bytes(call, blocking.block, sharded_result, one_block || !sharded_result));
}

/// Each core multiplies whole matrices of a batch, or rows of one.
Verdict batched(const DeviceCall& call, const Product& product, const Blocking& blocking) {
  const Layout &a = call.in(0).layout, &b = call.in(1).layout, &result = call.out().layout;
  const int64_t rows = blocking.per_core.height, all_rows = product.batches * product.m;
  if (call.operand(2) || call.op.attrs.has(attr::activation)) return refuse("the batched config fuses nothing");
  if (!product.batched_b) return refuse("the batched config needs a batched B");
  if (blocking.per_core.width != product.n) return refuse("the batched config needs per_core_N = N");
  if (product.m % rows != 0 && (rows % product.m != 0 || all_rows % rows != 0))
    return refuse("per_core_M must divide M, or be whole matrices that divide the batch");
  if (rows > product.m && !a.sharded()) return refuse("several matrices on a core need shards, or the kernel hangs");
  if (product.m % blocking.subblock.height != 0) return refuse("the subblock's height must divide M");

  const Grid grid = config_grid(call.config);
  if (a.sharded() || b.sharded() || result.sharded()) {
    if (grid != call.device.grid || all_rows / rows > grid.cores())
      return refuse("with shards, the batched config spans the device and gives each core one part");
    if (!result_matches(call, Sharding::Height, blocking.per_core) ||
        (a.sharded() && (a.sharding != Sharding::Height || shard_tiles(a).height != rows)))
      return refuse("the batched config takes height shards of per_core_M rows");
    if (b.sharded() && (b.sharding != Sharding::Height || rows % product.m != 0 || b.cores != all_rows / rows ||
                        shard_tiles(b).height * b.cores != tile_extent(call.in(1)).height))
      return refuse("B's shards hold the matrices that their cores multiply");
    if (b.sharded() && call.op.attrs[attr::transpose_b]) return refuse("a transposed B is interleaved");
    if (!a.sharded()) return refuse("the batched config shards B and the result only along with A");
    if (call.in().dim(-1) % kTile != 0)
      return refuse("with shards, the batched config would sum over the padding of K");
    if (blocking.k_step != product.k) return refuse("shards need in0_block_w = K");
  }
  const int64_t a_bytes = a.sharded() ? 0 : 2 * std::min(rows, product.m) * blocking.k_step * tile_of(call.in(0));
  const int64_t b_bytes = b.sharded() ? 0 : 2 * product.n * blocking.k_step * tile_of(call.in(1));
  return needs(a_bytes + b_bytes + output_bytes(call, blocking.per_core, result.sharded(), true));
}

/// One core beside each DRAM bank multiplies that bank's columns of B.
Verdict dram_sharded(const DeviceCall& call, const Product& product, const Blocking& blocking) {
  const Layout &a = call.in(0).layout, &b = call.in(1).layout;
  if (product.batches * product.m != 1 || blocking.per_core.height != 1 || call.op.attrs[attr::transpose_b])
    return refuse("the DRAM-sharded config multiplies one row of tiles by an untransposed B");
  if (b.buffer != Buffer::Dram || !b.sharded()) return refuse("B must be sharded over the DRAM banks");
  if (a.sharding != Sharding::Width || product.k % shard_tiles(a).width != 0)
    return refuse("A must be width sharded evenly");
  if (!call.out().layout.sharded() || !result_matches(call, Sharding::Width, blocking.per_core))
    return refuse("the result's shards are the cores' parts");
  const int64_t width = shard_tiles(b).width;
  return needs(
      blocking.k_step * (2 * tile_of(call.in(0)) + 3 * width * tile_of(call.in(1))) +
      output_bytes(call, {1, round_up(width, call.accumulator_tiles())}, false, true));  // padded to whole subblocks
}

Verdict matmul(const DeviceCall& call) {
  const TensorType &a = call.in(0), &b = call.in(1);
  if (!all_tensors(call, [](const TensorType& type) { return is_float(type.dtype); }))
    return refuse("products take floats");
  const bool has_f32 = !all_tensors(call, [](const TensorType& type) { return type.dtype != DType::F32; });
  if (has_f32 && (a.dtype != DType::F32 || call.out().dtype != DType::F32 || !call.f32_accumulation() ||
                  call.op.attrs.has(attr::activation)))
    return refuse("a product with f32 in it reads, sums and gives f32, and fuses no activation");
  const Product product = Product::of(call);
  if (product.batched_b && !std::equal(a.shape.begin(), a.shape.end() - 2, b.shape.begin(), b.shape.end() - 2))
    return refuse("B is unbatched or has A's batch axes");
  // A kernel that reads B from the DRAM banks reads the bias there too, whatever layout TTNN was given.
  const bool banked = b.layout.buffer == Buffer::Dram && b.layout.sharded();
  if (call.operand(2) && banked && call.in(2).layout != across_dram_banks(call.in(2), call.device))
    return refuse("with B over the DRAM banks, the bias is sharded like it");
  if (call.operand(2) && !banked && call.in(2).layout.sharded()) return refuse("the bias is interleaved");
  if (!call.config) return all_in_dram(call) ? needs_all_l1(call) : refuse("tensors in L1 need a program config");

  const Blocking blocking(call.config.fields);
  if (const auto fault = blocking_fault(call, product, blocking); !fault.empty()) return refuse(fault);
  if (call.config.kind == "MatmulBatched") return batched(call, product, blocking);
  if (call.config.kind == "MatmulDramSharded") return dram_sharded(call, product, blocking);
  return multicast(call, product, blocking);
}

Op& place_matmul(Placer& on, const Op& op) {
  const Value a = op.operand(0), b = op.operand(1);
  if (on.is_exact(op.result()))
    return Placer::build(op, {on.as(a, DType::F32), on.as(b, DType::F32)},
                         on.precision.of_layer(op, DType::F32, false).compute);
  return emit_on_device(Placer::call_of(op, on.precision.products), {on.activation(a), on.activation(b)}, DType::BF16);
}

}  // namespace

DeviceOps product_ops() {
  return {
      {.op = ops::matmul,
       .place = place_matmul,
       .converts = true,
       .operands = Sharded,
       .results = Sharded,
       .legal = matmul,
       .configs = &kProductConfigs,
       .cost = costs::matmul,
       .call = "ttnn.matmul({0}, {1}, transpose_b={transpose_b?}, dtype={dtype}, {configs})"},
      {.op = ops::linear,
       .place = Placer::with_weights,
       .converts = true,
       .operands = Sharded,
       .results = Sharded,
       .legal = matmul,
       .configs = &kProductConfigs,
       .cost = costs::matmul,
       .call = "ttnn.linear({0}, {1}, bias={2}, activation={unfused_activation}, dtype={dtype}, {configs})"},
  };
}

}  // namespace tessel::rules
