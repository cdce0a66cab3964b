// Elementwise ops, norms, softmax and reductions.

#include "compiler/tenstorrent/ops/rules.h"
#include "runtime/core/convert.h"

namespace tessel::rules {
namespace {

int64_t widest_tile(const DeviceCall& call) {
  int64_t widest = kBf16Tile;
  all_tensors(call, [&](const TensorType& type) { return widest = std::max(widest, tile_of(type)); });
  return widest;
}

/// The weight and the bias of a norm, for `width` tiles.
int64_t affine_bytes(const DeviceCall& call, int64_t width) {
  return width * ((call.operand(1) ? tile_of(call.in(1)) : 0) + (call.operand(2) ? tile_of(call.in(2)) : 0));
}

Verdict sharded_norm(const DeviceCall& call) {
  const Layout& layout = call.in().layout;
  if (layout.sharding == Sharding::Height) return refuse("a norm takes block or width shards, never height shards");
  if (layout.cores != layout.grid.cores()) return refuse("a norm's shards fill their rectangle of cores");
  if (call.out().layout != layout || (call.operand(3) && call.in(3).layout != layout))
    return refuse("a sharded norm's result and residual are sharded like its input");

  const Attributes& fields = call.config.fields;
  const auto [height, width] = shard_tiles(layout);
  if (!call.config || config_grid(call.config) != layout.grid || fields.integer("block_h") != height ||
      fields.integer("block_w") != width)
    return refuse("a sharded norm needs a config with its input's grid and shard");
  const int64_t subblock = fields.integer("subblock_w");
  if (!divides(subblock, width) || subblock > accumulator_tiles(call))
    return refuse("subblock_w must divide block_w and fit the accumulator");

  const int64_t statistics = call.op.is(ops::layer_norm) ? 2 : 1, across = shard_counts(layout).width;
  const int64_t partials = 2 * height * width + statistics * (2 * height + across) + 2 * height + 1;
  // Shards that reach beyond the rows need a mask of their columns, and the mean a masked copy of the input.
  const bool masked = call.in().dim(-1) % layout.shard[1] != 0;
  const int64_t partial = partial_tile(call);
  const int64_t mask_bytes = masked ? width * kBf16Tile + (statistics - 1) * height * width * partial : 0;
  return needs(partials * partial + mask_bytes + affine_bytes(call, width) + 2 * kBf16Tile);
}

}  // namespace

Verdict elementwise(const DeviceCall& call) {
  const TensorType& result = call.out();
  for (const TensorType* operand : call.operands)
    if (operand && operand->layout.sharded() && operand->shape != result.shape)
      return refuse("an operand that is broadcast is interleaved");
  const auto is_vector = [](const TensorType* x) { return x && x->rank() == 1 && x->elements() > 1; };
  if (call.op.is(ops::where) && result.rank() > 1 && std::ranges::any_of(call.operands, is_vector))
    return refuse("`where` repeats a row only if it has two axes");
  if (is_block_float(result) && result.rank() > 0 && result.dim(-1) % kBlockFloatGroup != 0 && !call.op.is(ops::cast))
    return refuse("block floats would share an exponent with what the op makes of the padding");
  const auto differs = [&](const TensorType* x) { return x && x->dtype != call.in().dtype; };
  if (!call.op.is(ops::add) && !call.op.is(ops::sub) && !call.op.is(ops::mul) &&
      std::ranges::any_of(call.operands, differs))
    return refuse("only `add`, `sub` and `mul` mix dtypes");
  if (call.op.is(ops::pow) && call.operand(1) && !is_float(result.dtype))
    return refuse("an integer's exponent is a scalar");
  // Two tiles for each tensor, and up to two more for each operand that is broadcast or converted first.
  const int64_t operands = std::ranges::count_if(call.operands, std::identity()) + call.op.attrs.has(attr::scalar);
  const bool is_logic = call.op.is(ops::and_, ops::or_, ops::xor_);  // these first compare with zero
  if (is_logic && call.op.attrs.has(attr::scalar) && !all_in_dram(call))
    return refuse("a logical op with a scalar makes a copy, which belongs in DRAM");
  return needs((4 * operands + (is_logic ? 8 : 2)) * widest_tile(call));
}

Verdict cast(const DeviceCall& call) {
  const Layout &from = call.in().layout, &to = call.out().layout;
  if (from.page != to.page) return refuse("a cast keeps the page layout");
  if ((from.sharded() || to.sharded()) && from != to) return refuse("a cast keeps the shards");
  return needs(2 * (tile_of(call.in()) + tile_of(call.out())));
}

Verdict norm(const DeviceCall& call) {
  const TensorType& x = call.in();
  const TensorType* residual = call.operand(3);
  if (!is_float(x.dtype) || x.dtype == DType::BFP4) return refuse("a norm takes f32, bf16 or bfp8");
  for (const TensorType* affine : {call.operand(1), call.operand(2)})
    if (affine && affine->layout.sharded()) return refuse("a norm's weight and bias are interleaved");
  if (x.layout.sharded()) return sharded_norm(call);
  if (call.config || call.out().layout.sharded() || (residual && residual->layout.sharded()))
    return refuse("an interleaved norm takes no config and no shards");

  const int64_t block = accumulator_tiles(call), partial = partial_tile(call);
  const int64_t partial_rows =
      (call.op.is(ops::layer_norm) || call.operand(1) || call.operand(2) ? 2 : 1) + (residual ? 1 : 0);
  auto bytes = [&](int64_t width) {
    const int64_t inputs = residual ? 2 * block * (tile_of(x) + tile_of(*residual)) : width * tile_of(x);
    const int64_t buffers = inputs + 2 * block * tile_of(call.out()) +
                            (partial_rows * width + 2 * block + 13) * partial + 4 * kBf16Tile +
                            affine_bytes(call, width);
    return ceil_div(buffers * 100, 95);  // TTNN lets them fill only so much of the free L1
  };
  return needs_up_to(call, bytes(round_up(tiles(x.dim(-1)), block)), bytes(block));
}

Verdict softmax(const DeviceCall& call) {
  const TensorType& x = call.in();
  if (!is_float(x.dtype) || x.dtype == DType::BFP4) return refuse("softmax takes f32, bf16 or bfp8");
  const int64_t axis = call.op.attrs[attr::axis];
  const int64_t tile = widest_tile(call), partial = std::max(partial_tile(call), tile), length = tiles(x.dim(axis));
  const bool tuned = axis == x.rank() - 1 && x.rank() <= 4;
  if (x.layout.sharded() || call.out().layout.sharded()) {
    if (!tuned || x.layout.sharding != Sharding::Height || call.out().layout != x.layout)
      return refuse("a sharded softmax runs over the last axis, and keeps its height shards");
  }
  if (tuned) {
    const bool masked = x.dim(axis) % kTile != 0;
    const int64_t block = accumulator_tiles(call), fixed = (masked ? 4 : 2) * block * tile + 6 * partial;
    const int64_t per_tile = masked ? 2 * partial : tile + partial;
    constexpr int64_t kStreamedTiles = 80;
    return needs_up_to(call, fixed + round_up(length, block) * per_tile, fixed + kStreamedTiles * (tile + 2 * partial));
  }
  if (x.dtype == DType::F32 && !call.f32_accumulation()) return refuse("this softmax of f32 needs f32 accumulation");
  constexpr int64_t kStreamAbove = 512 * 1024;
  const int64_t held = axis >= x.rank() - 2 ? std::min(2 * length * (tile + partial), kStreamAbove) : 0;
  return needs(held + 12 * partial);
}

Verdict reduce(const DeviceCall& call) {
  const Ints& axes = call.op.attrs[attr::axes];
  if (call.op.is(ops::reduce_min) && call.in().dtype == DType::F32 && !call.f32_accumulation())
    return all_in_dram(call) ? needs_all_l1(call) : refuse("a minimum of f32 in L1 needs f32 accumulation");
  const bool one_program = axes.size() == 1 && axes[0] >= call.in().rank() - 2 && !is_block_float(call.in());
  if (!one_program && !all_in_dram(call))
    return refuse(
        "reducing block floats, or anything but one of the last two axes, makes copies, which belong in DRAM");
  constexpr int64_t kSplitFromTiles = 16;
  if (axes.size() == 1 && axes[0] == call.in().rank() - 2 && tiles(call.in().dim(-2)) >= kSplitFromTiles &&
      call.out().layout.buffer == Buffer::L1)
    return refuse("tall columns are reduced in parts, which lie like the result and belong in DRAM");
  return needs(16 * (one_program ? widest_tile(call) : kF32Tile) + 4 * kF32Tile);
}

}  // namespace tessel::rules
