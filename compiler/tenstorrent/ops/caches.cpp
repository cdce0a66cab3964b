// The ops that write into a KV cache in place.

#include "compiler/tenstorrent/ops/records.h"

namespace tessel::rules {
namespace {

std::string_view cache_fault(const DeviceCall& call) {
  if (call.in(0).layout.buffer != Buffer::Dram || call.in(2).layout.buffer != Buffer::Dram)
    return "the cache and the places lie in DRAM";
  if (call.in(0).dtype != DType::BF16 || call.in(1).dtype != DType::BF16 || !is_tiled(call.in(0)) ||
      !is_tiled(call.in(1)))
    return "the cache and the new rows are tiles of bf16";
  if (call.in(2).dtype != DType::I32 || is_tiled(call.in(2))) return "the places are row-major i32";
  return call.in().dim(-1) % kTile == 0 ? "" : "the head size is a multiple of 32";
}

Verdict fill_cache(const DeviceCall& call) {
  if (const auto fault = cache_fault(call); !fault.empty()) return refuse(fault);
  const int64_t table_bytes = round_up(call.in(2).elements() * element_bytes(DType::I32), call.device.dram_alignment);
  return {.scratch_bytes = 2 * tiles(call.in().dim(-1)) * kBf16Tile + table_bytes, .view = true};
}

/// TTNN wants each batch entry's rows on a core of their own.
Layout row_shards(const TensorType& rows, const Device& device) {
  return with_shards(rows, Sharding::Height, {1, tiles(rows.dim(-1))}, device);
}

/// Rows that are not in those shards yet will be moved there, which counts as a temporary.
Verdict update_cache(const DeviceCall& call) {
  if (const auto fault = cache_fault(call); !fault.empty()) return refuse(fault);
  const int64_t batch = call.in().dim(0), row_bytes = tiles(call.in().dim(-1)) * kBf16Tile;
  if (batch > call.device.grid.cores() || call.in().dim(1) > kTile)
    return refuse("an update needs a core for each batch entry, and at most 32 heads");
  const bool sharded = call.in(1).layout.sharded();
  if (sharded && call.in(1).layout != row_shards(call.in(1), call.device))
    return refuse("sharded rows have one shard for each batch entry");
  return {.scratch_bytes = (batch + 6) * row_bytes + 2 * kBf16Tile,
          .temporary_bytes = sharded ? 0 : row_bytes,
          .view = true};
}

Op& place_write(Placer& on, const Op& op) {
  const Value cache = op.operand(0);
  const int64_t places = op.is(ops::fill_cache) ? cache.dim(0) * cache.dim(1) * cache.dim(2) / kTile : cache.dim(2);
  return Placer::build(op, {on.bf16(cache), on.bf16(op.operand(1)), on.places(op.operand(2), places)});
}

Value view(Value x, const Shape& shape) {
  const TensorType type{x.dtype(), shape, x.layout()};
  return x.shape() == shape ? x : Builder::of(x).insert({ops::reshape, {{attr::shape, shape}}}, {x}, {type}).result();
}

/// TTNN fills pages of 32 rows. With the cache viewed so, one call serves every batch entry and head.
void view_as_pages(Op& op, const Device&) {
  Builder builder(op);
  const Value cache = op.operand(0), rows = op.operand(1);
  const int64_t width = cache.dim(3);
  const Value pages = view(cache, {cache.elements() / (kTile * width), 1, kTile, width});
  const Op& filled =
      builder.insert(op, {pages, view(rows, {1, 1, rows.elements() / width, width}), op.operand(2)}, {pages.type()});
  op.result().replace_uses_with(view(filled.result(), cache.shape()));
  op.erase();
}

void shard_rows(Op& op, const Device& device) {
  TensorType rows = op.operand(1).type();
  if (rows.layout.sharded()) return;
  rows.layout = row_shards(rows, device);
  op.set_operand(1, Builder(op).insert({ops::move}, {op.operand(1)}, {rows}).result());
}

// Files from earlier releases lack those ops, and the variants make up for them.
bool lacks_pages(OperandTypes operands) {
  return operands[0]->dim(1) * operands[0]->dim(2) != kTile || operands[1]->dim(0) != 1;
}
bool lacks_shards(OperandTypes operands) { return !operands[1]->layout.sharded(); }

}  // namespace

DeviceOps cache_ops() {
  return {
      {.op = ops::fill_cache,
       .place = place_write,
       .integers = Integers::Yes,
       .results = Dram,
       .pages = Pages::Either,
       .legal = fill_cache,
       .prepare = view_as_pages,
       .cost = costs::write_cache,
       .call = "ttnn.experimental.paged_fill_cache({0}, {1}, {2})",
       .variant = {lacks_pages,
                   "ttnn.reshape(ttnn.experimental.paged_fill_cache(ttnn.reshape({0}, {cache_pages}), "
                   "ttnn.reshape({1}, {new_pages}), {2}), {result_shape})"}},
      {.op = ops::update_cache,
       .place = place_write,
       .integers = Integers::Yes,
       .operands = Sharded,
       .results = Dram,
       .pages = Pages::Either,
       .legal = update_cache,
       .prepare = shard_rows,
       .cost = costs::write_cache,
       .call = "ttnn.experimental.paged_update_cache({0}, {1}, update_idxs_tensor={2})",
       .variant = {lacks_shards,
                   "ttnn.experimental.paged_update_cache({0}, card.one_row_each({1}), update_idxs_tensor={2})"}},
  };
}

}  // namespace tessel::rules
