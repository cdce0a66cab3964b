// Attention, and the ops that bring heads to it and from it.

#include <bit>

#include "compiler/ops/attention.h"
#include "compiler/tenstorrent/ops/attention_widths.h"
#include "compiler/tenstorrent/ops/records.h"

namespace tessel::rules {
namespace {

constexpr size_t kMask = ops::sdpa.bias;
constexpr size_t kSink = ops::sdpa.sink;
constexpr size_t kPosition = ops::sdpa.position;
constexpr size_t kDecodeSink = ops::sdpa_decode.sink;
constexpr size_t kDecodePositions = ops::sdpa_decode.positions;

std::string_view attention_fault(const DeviceCall& call, const TensorType* position) {
  const auto fits = [&](const TensorType& type) {
    return &type == position || (is_tiled(type) && (type.dtype == DType::BF16 || is_block_float(type)));
  };
  if (!all_tensors(call, fits)) return "attention takes tiles of bf16 and block floats";
  if (call.op.compute && call.op.compute->fidelity == Fidelity::LoFi)
    return "at LoFi, attention hangs or rescales its sums too coarsely";
  if (position && (position->dtype != DType::I32 || is_tiled(*position))) return "positions are row-major i32";
  if (position && (call.operand(kMask) || call.op.attrs[attr::concat_heads] ||
                   call.in(1).layout.buffer != Buffer::Dram || call.in(2).layout.buffer != Buffer::Dram))
    return "a call with positions reads a cache in DRAM, takes no mask, and leaves its heads apart";
  if (call.in(0).dim(-1) % kTile != 0 || call.in(2).dim(-1) != call.in(0).dim(-1))
    return "Q, K and V have one head size, a multiple of 32";
  for (size_t i = kMask; i < call.operands.size(); ++i)
    if (call.operand(i) && call.in(i).layout.buffer != Buffer::Dram) return "masks and sinks lie in DRAM";
  if (call.operand(kMask) && is_block_float(call.in(kMask))) return "a block-float mask would lose its finite values";
  return {};
}

/// Two chunks of K and two of V.
int64_t key_value_bytes(const DeviceCall& call, int64_t chunk_tiles) {
  return 2 * chunk_tiles * tiles(call.in().dim(-1)) * (tile_of(call.in(1)) + tile_of(call.in(2)));
}

Verdict sdpa(const DeviceCall& call) {
  const TensorType* position = call.operand(kPosition);
  if (const auto fault = attention_fault(call, position); !fault.empty()) return refuse(fault);
  const TensorType* mask = call.operand(kMask);
  const int64_t queries = call.in(0).dim(2), keys = call.in(1).dim(2);
  if (call.op.attrs.has(attr::band_high) && !position && (mask || queries != keys))
    return refuse("a causal or windowed call takes no mask, and as many queries as keys");
  if (call.op.attrs.get(attr::band_high, 0) > 0 && call.f32_accumulation())
    return refuse("with f32 sums, a window on both sides hides the wrong keys");
  if (mask && (mask->dim(2) != queries || mask->dim(3) != keys)) return refuse("a mask spans all queries and keys");
  const int64_t q_chunk = call.config.fields.integer("q_chunk_size", kTile);
  const int64_t k_chunk = call.config.fields.integer("k_chunk_size", kTile);
  if (q_chunk <= 0 || k_chunk <= 0 || q_chunk % kTile != 0 || k_chunk % kTile != 0)
    return refuse("chunks are multiples of 32");
  if (position && (queries % q_chunk != 0 || queries % k_chunk != 0))
    return refuse("chunks divide the position, and so the queries");

  const int64_t q = q_chunk / kTile, k = k_chunk / kTile, d = tiles(call.in().dim(-1));
  const int64_t chunks = call.in().dim(0) * call.in().dim(1) * ceil_div(queries, q_chunk);
  const int64_t cores = (call.config ? config_grid(call.config) : call.device.grid).cores();
  const int64_t q_buffers = chunks > cores || call.op.attrs.has(attr::band_high) ? 2 : 1;  // causal chunks go in pairs
  // Without f32 accumulation a newer kernel runs, which builds no whole mask of its own and streams its result out.
  const bool streaming = !call.f32_accumulation();
  const bool hides_keys = call.op.attrs.has(attr::band_high) || keys % k_chunk != 0 || queries % q_chunk != 0;
  const int64_t own_mask =
      hides_keys ? std::max(6 * kBf16Tile, streaming ? 0 : 2 * q * k * tile_bytes(DType::BFP4)) : 0;
  const int64_t sink_tiles = !call.operand(kSink) ? 0 : streaming ? 1 : q;
  const int64_t out_tiles = streaming ? std::min(2 * q * d, std::max<int64_t>(4 * d, 16)) : q * d;
  return needs(q_buffers * q * d * tile_of(call.in()) + key_value_bytes(call, k) +
               (mask ? 2 * q * k * tile_of(*mask) : own_mask) + (q * k + 2 * q) * partial_tile(call) +
               (2 * q * d + 3 * q + 3 + sink_tiles) * kBf16Tile + out_tiles * tile_of(call.out()) +
               (position ? kBf16Tile : 0));
}

Verdict sdpa_decode(const DeviceCall& call) {
  if (const auto fault = attention_fault(call, call.operand(kDecodePositions)); !fault.empty()) return refuse(fault);
  const int64_t batch = call.in(1).dim(0), kv_heads = call.in(1).dim(1), keys = call.in(1).dim(2);
  if (call.in(1).layout.buffer != Buffer::Dram || call.in(2).layout.buffer != Buffer::Dram)
    return refuse("K and V lie in DRAM");
  if (const Layout& q = call.in().layout;
      q.buffer == Buffer::L1 && (q.sharding != Sharding::Height || q.cores != batch))
    return refuse("Q lies in DRAM, or in one height shard for each batch entry");
  if (call.operand(kDecodeSink) && call.in(kDecodeSink).dtype != DType::BF16) return refuse("the sink is bf16");
  if (kv_heads > 1 && call.in().dtype != DType::BF16) return refuse("grouped heads need a bf16 Q");
  const int64_t chunk = call.config.fields.integer("k_chunk_size", default_decode_chunk(keys));
  if (chunk < kTile || !std::has_single_bit<uint64_t>(chunk) || keys % chunk != 0)
    return refuse("the K chunk is a power of two, at least 32, that divides the keys");
  const int64_t cores = (call.config ? config_grid(call.config) : call.device.grid).cores();
  if (call.in().layout.sharded() && call.config && config_grid(call.config).x != call.device.grid.x)
    return refuse("with Q in shards, the config spans the device's columns");
  if (batch > cores) return refuse("decoding needs a core for each batch entry");

  constexpr int64_t kMaxCoresPerHead = 16;
  const int64_t sharers = std::clamp<int64_t>(cores / batch / kv_heads, 1, kMaxCoresPerHead);
  const int64_t p = tiles(call.in().dim(2)), k = chunk / kTile, d = tiles(call.in().dim(-1));
  if (call.in().dim(-1) != decode_head_width(call.in().dim(-1), call.f32_accumulation()))
    return refuse("a head that exceeds the accumulator is a multiple of it, or its last channels are lost");
  if (!std::has_single_bit<uint64_t>(std::min(p * k, call.accumulator_tiles())))
    return refuse("the scores of a chunk fill the accumulator, or are a power of two of tiles");
  const int64_t positions_and_window =
      call.operand(kDecodePositions) ? (1 + call.op.attrs.has(attr::band_low) * p * k) * kBf16Tile : 0;
  return needs(key_value_bytes(call, k) + positions_and_window +
               (2 * p * k + 7 * p * d + 12 * p + 4 + p * (d + 2) * sharers) * kBf16Tile);
}

Verdict split_heads(const DeviceCall& call) {
  if (call.out().dim(-1) % kTile != 0) return refuse("the head size is a multiple of 32");
  for (const TensorType& result : call.results)
    if (result.layout != call.out().layout) return refuse("Q, K and V share one memory config");
  return needs(std::max<int64_t>(8, 2 * tiles(call.out().dim(-1))) * tile_of(call.in()));
}

Verdict concat_heads(const DeviceCall& call) {
  if (call.in().dim(-1) % kTile != 0) return refuse("the head size is a multiple of 32");
  return needs(2 * tiles(call.out().dim(-1)) * tile_of(call.in()));
}

Verdict rotary(const DeviceCall& call) {
  const int64_t width = call.in().dim(-1);
  if (width != kTile && width % (2 * kTile) != 0) return refuse("the head size is 32 or a multiple of 64");

  if (call.in(1).dtype != call.in(2).dtype) return refuse("the two tables have one dtype");
  const int64_t tile = tile_of(call.in()), table_tile = std::max(tile_of(call.in(1)), kBf16Tile);
  return needs((6 * tiles(width) + 1) * tile + (4 * tiles(width) + 3) * table_tile);
}

bool has_position(OperandTypes operands) {
  return operands.size() > ops::sdpa.position && operands[ops::sdpa.position];
}

Op& place_sdpa(Placer& on, const Op& op) {
  const Attention a = Attention::of(op);
  return Placer::build(op,
                       {on.activation(a.q),
                        on.activation(a.k),
                        on.activation(a.v),
                        on.bf16(a.bias),
                        {},
                        {},
                        on.bf16(a.sink),
                        on.places(a.position, a.keys() - a.queries() + 1)},
                       on.precision.attention);
}

Op& place_decode(Placer& on, const Op& op) {
  Values operands;
  for (size_t i = 0; i < ops::sdpa_decode.positions; ++i) operands.push_back(on.bf16(op.operand(i)));
  operands.push_back(on.places(op.operand(ops::sdpa_decode.positions), op.operand(ops::sdpa_decode.k).dim(2)));
  return Placer::build(op, operands, on.precision.attention);
}

Op& place_heads(Placer& on, const Op& op) { return Placer::build(op, {on.activation(op.operand(0))}); }

Op& place_rotary(Placer& on, const Op& op) {
  return Placer::build(op, {on.activation(op.operand(ops::rotary.x)), on.bf16(op.operand(ops::rotary.cos)),
                            on.bf16(op.operand(ops::rotary.sin))});
}

}  // namespace

DeviceOps attention_ops() {
  return {
      {.op = ops::sdpa,
       .place = place_sdpa,
       .results = Sharded,
       .pages = Pages::Either,
       .legal = sdpa,
       .configs = &kSdpaConfigs,
       .cost = costs::sdpa,
       .call = "ttnn.transformer.scaled_dot_product_attention({0}, {1}, {2}, attn_mask={3}, is_causal={causal}, "
               "sliding_window_size={window}, scale={scale}, attention_sink={6}, "
               "output_concat_heads={concat_heads?}, {configs})",
       .variant =
           {has_position,
            "ttnn.transformer.chunked_scaled_dot_product_attention({0}, {1}, {2}, card.page_table({1}), "
            "chunk_start_idx_tensor={7}, sliding_window_size={window}, scale={scale}, attention_sink={6}, {configs})"}},
      {.op = ops::sdpa_decode,
       .place = place_decode,
       .operands = Sharded,
       .pages = Pages::Either,
       .legal = sdpa_decode,
       .configs = &kSdpaConfigs,
       .cost = costs::sdpa_decode,
       .call = "ttnn.transformer.scaled_dot_product_attention_decode({0}, {1}, {2}, attn_mask={3}, "
               "is_causal={causal}, cur_pos_tensor={5}, sliding_window_size={window}, scale={scale}, "
               "attention_sink={4}, {configs})"},
      {.op = ops::split_heads,
       .place = place_heads,
       .legal = split_heads,
       .cost = costs::heads,
       .call = "ttnn.transformer.split_query_key_value_and_split_heads({0}, num_heads={heads}, "
               "num_kv_heads={kv_heads}, transpose_key=False, {memory})"},
      {.op = ops::concat_heads,
       .place = place_heads,
       .legal = concat_heads,
       .cost = costs::heads,
       .call = "ttnn.transformer.concatenate_heads({0}, {memory})"},
      {.op = ops::rotary,
       .place = place_rotary,
       .legal = rotary,
       .cost = costs::rotary,
       // TTNN counts the padding of the last tile into its result's shape. This sets the shape right, and runs nothing.
       .call =
           "ttnn.reshape(ttnn.experimental.rotary_embedding({0}, {1}, {2}, {memory}), {0}.shape, {0}.padded_shape)"},
  };
}

}  // namespace tessel::rules
