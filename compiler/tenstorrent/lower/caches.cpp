// The KV caches of a generating program. They live on the device as bf16, padded to whole tiles, and TTNN's cache ops
// write them in place wherever those apply.

#include <cmath>
#include <unordered_map>

#include "compiler/ops/attention.h"
#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/ops/attention_widths.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// Decoding reads keys in chunks that divide the cache, and short chunks are slow.
constexpr int64_t kKeyChunk = 256;
/// `update_cache` holds a row of tiles for each batch entry in L1.
constexpr int64_t kMaxUpdateTiles = 384;

void require_cache(bool holds) {
  require(holds, "each state of a generating program must be a float cache [B,G,N,D] that gets rows along N");
}

/// Where each block of 32 new rows goes, counting blocks through the whole cache.
Value pages_of(Value cache, int64_t tokens, Value position) {
  const int64_t heads = cache.dim(0) * cache.dim(1), blocks = tokens / kTile;
  const int64_t blocks_per_head = cache.dim(2) / kTile;
  const Value first_blocks = reshape(iota(position, heads), {heads, 1}) * static_cast<double>(blocks_per_head);
  const Value start = reshape(cast(position, DType::I64), {1, 1}) / static_cast<double>(kTile);
  return reshape(first_blocks + iota(position, blocks), {1, heads * blocks}) + start;
}

/// A chunk starts at a multiple of its length, so one of whole tiles starts on a tile.
Value write_cache(Value cache, Value x, Value position, const Device& device) {
  const int64_t batch = cache.dim(0), heads = cache.dim(1), tokens = x.dim(2), width = cache.dim(3);
  x = pad_to(x, 3, width);
  if (tokens % kTile == 0 && position.elements() == 1)
    return emit(ops::fill_cache, {cache, x, pages_of(cache, tokens, position)});
  if (tokens == 1 && position.elements() == batch && heads <= kTile && batch <= device.grid.cores() &&
      batch * width / kTile <= kMaxUpdateTiles)
    return emit(ops::update_cache, {cache, reshape(x, {1, batch, heads, width}), reshape(position, {batch})});
  return emit(ops::update_slice, {cache, cast(x, DType::BF16), position}, {{attr::axis, 2}});
}

/// The keys that padding adds come after every query, so a causal band hides them.
Value attend_to_padded(Attention a, Value k, Value v) {
  const int64_t width = a.v.dim(3);
  for (Value* mask : {&a.bias, &a.outside, &a.keep})
    if (*mask && mask->dim(3) > 1) *mask = pad_to(*mask, 3, k.dim(2), mask == &a.outside ? -INFINITY : 0);
  a.q = pad_to(a.q, 3, k.dim(3));
  a.k = k;
  a.v = v;
  return slice(a.build(), 3, 0, width);
}

}  // namespace

void place_caches(std::vector<State>& states, const ComputeConfig& attention) {
  for (State& state : states) {
    require_cache(state.type.rank() == 4 && is_float(state.type.dtype) && state.type.elements() > 0);
    Shape& shape = state.type.shape;
    shape[2] = round_up(shape[2], shape[2] > 2 * kKeyChunk ? kKeyChunk : kTile);
    shape[3] = decode_head_width(shape[3], attention.f32_accumulation);
    state.type.dtype = DType::BF16;
    state.type.layout = {.buffer = Buffer::Dram, .page = Page::Tile};
  }
}

void lower_caches(Function& function, const std::vector<State>& states, const Device& device) {
  std::unordered_map<Value, Value> padded;  // by what the graph's own ops read
  for (Op* op : function.body().ops()) {
    Builder builder(*op);
    const auto replace = [&](Value cache) {
      const Value old = op->result();
      const Value part = cast(slice(slice(cache, 2, 0, old.dim(2)), 3, 0, old.dim(3)), old.dtype());
      padded[part] = cache;
      old.replace_uses_with(part);
      op->erase();
    };
    const auto is_cache = [&](size_t operand) { return padded.contains(op->operand(operand)); };
    if (op->is(ops::load_state)) {
      const TensorType& type = std::ranges::find(states, op->attrs[attr::name], &State::name)->type;
      replace(builder.op(ops::load_state, {},
                         {{attr::name, op->attrs[attr::name]},
                          {attr::dtype, type.dtype},
                          {attr::shape, type.shape},
                          {attr::on_device, 1}}));
    } else if (op->is(ops::update_slice) && is_cache(0)) {
      require_cache(op->attrs[attr::axis] == 2);
      replace(write_cache(padded.at(op->operand(0)), op->operand(1), op->operand(2), device));
    } else if (op->is(ops::store_state)) {
      require_cache(is_cache(0));
      op->set_operand(0, padded.at(op->operand(0)));
      op->attrs.set({attr::on_device, 1});
    } else if (op->is(ops::sdpa) && is_cache(1) && is_cache(2) && op->attrs.get(attr::band_high, 1) <= 0) {
      const Attention block = Attention::of(*op);
      op->result().replace_uses_with(attend_to_padded(block, padded.at(block.k), padded.at(block.v)));
      op->erase();
    }
  }
}

}  // namespace tessel
