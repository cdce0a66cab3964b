// The ops that work along an axis: norms, softmax, reductions and gathers.

#include "compiler/tenstorrent/ops/records.h"

namespace tessel::rules {
namespace {

/// The weight and the bias of a norm, for `width` tiles.
int64_t affine_bytes(const DeviceCall& call, int64_t width) {
  return width * ((call.operand(1) ? tile_of(call.in(1)) : 0) + (call.operand(2) ? tile_of(call.in(2)) : 0));
}

Verdict sharded_norm(const DeviceCall& call) {
  const Layout& layout = call.in().layout;
  if (layout.sharding == Sharding::Height) return refuse("a norm takes block or width shards, never height shards");
  if (layout.cores != layout.grid.cores()) return refuse("a norm's shards fill their rectangle of cores");
  if (call.out().layout != layout ||
      (call.operand(ops::layer_norm.residual) && call.in(ops::layer_norm.residual).layout != layout))
    return refuse("a sharded norm's result and residual are sharded like its input");

  const Attributes& fields = call.config.fields;
  const auto [height, width] = shard_tiles(layout);
  if (!call.config || config_grid(call.config) != layout.grid || fields.integer("block_h") != height ||
      fields.integer("block_w") != width)
    return refuse("a sharded norm needs a config with its input's grid and shard");
  const int64_t subblock = fields.integer("subblock_w");
  if (!divides(subblock, width) || subblock > call.accumulator_tiles())
    return refuse("subblock_w must divide block_w and fit the accumulator");

  const int64_t statistics = call.op.is(ops::layer_norm) ? 2 : 1, across = shard_counts(layout).width;
  const int64_t partials = 2 * height * width + statistics * (2 * height + across) + 2 * height + 1;
  // Shards that reach beyond the rows need a mask of their columns, and the mean a masked copy of the input.
  const bool masked = call.in().dim(-1) % layout.shard[1] != 0;
  const int64_t partial = partial_tile(call);
  const int64_t mask_bytes = masked ? width * kBf16Tile + (statistics - 1) * height * width * partial : 0;
  return needs(partials * partial + mask_bytes + affine_bytes(call, width) + 2 * kBf16Tile);
}

Verdict norm(const DeviceCall& call) {
  const TensorType& x = call.in();
  const TensorType* residual = call.operand(ops::layer_norm.residual);
  if (!is_float(x.dtype) || x.dtype == DType::BFP4) return refuse("a norm takes f32, bf16 or bfp8");
  for (const TensorType* affine : {call.operand(1), call.operand(2)})
    if (affine && affine->layout.sharded()) return refuse("a norm's weight and bias are interleaved");
  if (x.layout.sharded()) return sharded_norm(call);
  if (call.config || call.out().layout.sharded() || (residual && residual->layout.sharded()))
    return refuse("an interleaved norm takes no config and no shards");

  const int64_t block = call.accumulator_tiles(), partial = partial_tile(call);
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
    const int64_t block = call.accumulator_tiles(), fixed = (masked ? 4 : 2) * block * tile + 6 * partial;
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

/// TTNN transposes the tensors first, and picks a kernel that streams if whole rows do not fit.
Verdict composite(const DeviceCall& call) {
  return {.scratch_bytes = call.device.l1_usable_bytes(), .copies_in_dram = true};
}

Op& place_norm(Placer& on, const Op& op) {
  const ops::Norm& norm = ops::layer_norm;
  const Value x = on.activation(op.operand(norm.x)), residual = on.as(op.operand(norm.residual), x.dtype());
  return Placer::build(op, {x, on.bf16(op.operand(norm.weight)), on.bf16(op.operand(norm.bias)), residual},
                       on.precision.statistics);
}

Op& place_softmax(Placer& on, const Op& op) {
  return Placer::build(op, {on.bf16(op.operand(0))}, on.precision.statistics);
}

/// Floats are f32 if the result must be.
Value in_dtype_of_result(Placer& on, const Op& op) {
  const Value x = op.operand(0);
  return on.as(x, is_float(x.dtype()) ? on.common_dtype(op.results()) : on.common_dtype({&x, 1}));
}

Op& place_along_axes(Placer& on, const Op& op) {
  return Placer::build(op, {in_dtype_of_result(on, op)},
                       is_reduction(op) ? std::optional(on.precision.statistics) : std::nullopt);
}

Op& place_argmax(Placer& on, const Op& op) {
  const Value x = op.operand(0);
  return emit_on_device(Placer::call_of(op), {on.as(x, on.common_dtype({&x, 1}), Page::RowMajor)}, DType::U32,
                        Page::RowMajor);
}

Op& place_gather(Placer& on, const Op& op) {
  const int64_t size = op.operand(0).dim(op.attrs[attr::axis]);
  return Placer::build(
      op, {in_dtype_of_result(on, op), on.indices(op.operand(ops::gather_elements.indices), size, Page::Tile)});
}

DeviceOp norm_record(OpType op, std::string_view call) {
  return {.op = op,
          .place = place_norm,
          .operands = Sharded,
          .results = Sharded,
          .legal = norm,
          .configs = &kNormConfigs,
          .cost = costs::norm,
          .call = call};
}

DeviceOp reduction_record(OpType op, Integers integers, std::string_view call) {
  return {
      .op = op, .place = place_along_axes, .integers = integers, .legal = reduce, .cost = costs::reduce, .call = call};
}

}  // namespace

DeviceOps row_ops() {
  return {
      norm_record(
          ops::layer_norm,
          "ttnn.layer_norm({0}, epsilon={epsilon}, weight={1}, bias={2}, residual_input_tensor={3}, {configs})"),
      norm_record(ops::rms_norm,
                  "ttnn.rms_norm({0}, epsilon={epsilon}, weight={1}, bias={2}, residual_input_tensor={3}, {configs})"),
      {.op = ops::softmax,
       .place = place_softmax,
       .operands = Sharded,
       .results = Sharded,
       .legal = softmax,
       .cost = costs::softmax,
       .call = "ttnn.softmax({0}, dim={axis}, numeric_stable=True, {memory}, compute_kernel_config={compute})"},
      reduction_record(ops::reduce_sum, Integers::MayWrap,
                       "ttnn.sum({0}, dim={axes}, keepdim=True, {memory}, compute_kernel_config={compute})"),
      reduction_record(ops::reduce_mean, Integers::No,
                       "ttnn.mean({0}, dim={axes}, keepdim=True, {memory}, compute_kernel_config={compute})"),
      reduction_record(ops::reduce_max, Integers::Yes,
                       "ttnn.max({0}, dim={axes}, keepdim=True, {memory}, compute_kernel_config={compute})"),
      reduction_record(ops::reduce_min, Integers::Yes,
                       "ttnn.min({0}, dim={axes}, keepdim=True, {memory}, compute_kernel_config={compute})"),
      {.op = ops::cumsum,
       .place = place_along_axes,
       .integers = Integers::MayWrap,
       .operands = Dram,
       .results = Dram,
       .legal = composite,
       .cost = costs::stream,
       .call = "ttnn.cumsum({0}, {axis}, {memory})"},
      {.op = ops::argmax,
       .place = place_argmax,
       .integers = Integers::Yes,
       .converts = true,
       .operands = Dram,
       .results = Dram,
       .pages = Pages::Either,
       .legal = needs_all_l1,
       .cost = costs::stream,
       .call = "ttnn.argmax({0}, dim={axis}, keepdim=True, {memory})"},
      {.op = ops::gather_elements,
       .place = place_gather,
       .integers = Integers::Yes,
       .operands = Dram,
       .results = Dram,
       .pages = Pages::Either,
       .legal = composite,
       .cost = costs::stream,
       .call = "ttnn.gather({0}, {axis}, {1}, {memory})"},
  };
}

}  // namespace tessel::rules
