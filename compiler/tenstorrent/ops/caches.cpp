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

/// The new rows are first cut into one shard for each batch entry, which is the temporary.
Verdict update_cache(const DeviceCall& call) {
  if (const auto fault = cache_fault(call); !fault.empty()) return refuse(fault);
  const int64_t batch = call.in().dim(0), row_bytes = tiles(call.in().dim(-1)) * kBf16Tile;
  if (batch > call.device.grid.cores() || call.in().dim(1) > kTile)
    return refuse("an update needs a core for each batch entry, and at most 32 heads");
  return {.scratch_bytes = (batch + 6) * row_bytes + 2 * kBf16Tile, .temporary_bytes = row_bytes, .view = true};
}

Op& place_write(Placer& on, const Op& op) {
  const Value cache = op.operand(0);
  const int64_t places = op.is(ops::fill_cache) ? cache.dim(0) * cache.dim(1) * cache.dim(2) / kTile : cache.dim(2);
  return Placer::build(op, {on.bf16(cache), on.bf16(op.operand(1)), on.places(op.operand(2), places)});
}

}  // namespace

DeviceOps cache_ops() {
  return {
      {.op = ops::fill_cache,
       .place = place_write,
       .integers = Integers::Yes,
       .results = Dram,
       .pages = Pages::Either,
       .legal = fill_cache,
       .cost = costs::write_cache,
       .call = "fill_cache({0}, {1}, {2})"},
      {.op = ops::update_cache,
       .place = place_write,
       .integers = Integers::Yes,
       .results = Dram,
       .pages = Pages::Either,
       .legal = update_cache,
       .cost = costs::write_cache,
       .call = "update_cache({0}, {1}, {2})"},
  };
}

}  // namespace tessel::rules
