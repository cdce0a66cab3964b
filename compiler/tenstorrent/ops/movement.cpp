// Ops that only move data. Many take a detour through row-major copies, which TTNN places like the operand or the
// result. Such calls stay in DRAM, so that their copies shift no L1 address.

#include "compiler/tenstorrent/ops/records.h"

namespace tessel::rules {
namespace {

constexpr std::string_view kDetour = "this call goes through temporary copies, which belong in DRAM";

/// Small kernels keep a few tiles in flight.
int64_t few_tiles(const TensorType& type) { return 8 * std::max(tile_of(type), kBf16Tile); }

int64_t row_bytes(const TensorType& type) {
  return round_up(physical_extent(type).width, kTile) * element_bytes(type.dtype);
}

/// The size of an axis counted from the end, as if ones stood before the first.
int64_t from_end(const TensorType& type, int64_t axis) { return type.rank() >= -axis ? type.dim(axis) : 1; }

/// Converting between rows and tiles may double-buffer a row of tiles on both sides, or as much of it as fits.
Verdict retile(const DeviceCall& call) {
  int64_t widest = 0;
  all_tensors(call, [&](const TensorType& type) { return widest = std::max(widest, row_bytes(type)); });
  return needs_up_to(call, (4 * kTile + 4) * widest + few_tiles(call.out()), 2 * few_tiles(call.out()));
}

/// For a call that may go through copies in rows, and holds a few whole rows meanwhile.
Verdict detour(const DeviceCall& call, const Verdict& needs) {
  if (!all_in_dram(call)) return refuse(kDetour);
  if (!all_tensors(call, [&](const TensorType& type) {
        return from_end(type, -1) * element_bytes(type.dtype) <= longest_row_bytes(call.device);
      }))
    return refuse("the call holds whole rows in L1, and these are too long");
  return {.scratch_bytes = needs.scratch_bytes, .copies_in_dram = true};
}

Verdict detour(const DeviceCall& call) { return detour(call, retile(call)); }

/// A row-major kernel that holds two rows of the operand and of the result.
Verdict by_rows(const DeviceCall& call) {
  return needs(2 * (row_bytes(call.in()) + row_bytes(call.out())) + few_tiles(call.in()));
}

/// Two kernels share the work if rows divide one another. Each stages up to 8 unaligned rows of the result.
Verdict reshape_rows(const DeviceCall& call) {
  const int64_t element = element_bytes(call.in().dtype);
  const int64_t from = from_end(call.in(), -1) * element, to = from_end(call.out(), -1) * element;
  const int64_t kernels = divides(from, to) || divides(to, from) ? 2 : 1;
  const auto bytes = [&](int64_t staged) { return kernels * (2 * (from + 192) + staged * (to + 144)); };
  return needs_up_to(call, bytes((from | to) % call.device.l1_alignment == 0 ? 1 : 8), bytes(1));
}

bool within_tile(const DeviceCall& call) { return call.op.attrs[attr::axis] >= call.in().rank() - 2; }

Verdict view_of_operand(const DeviceCall& call, int64_t scratch_bytes) {
  if (call.out().layout != call.in().layout) return refuse("a view keeps its operand's memory config");
  return {.scratch_bytes = scratch_bytes, .view = true};
}

Verdict move(const DeviceCall& call) {
  const Layout &from = call.in().layout, &to = call.out().layout;
  if (from.page != to.page) return refuse("a move keeps the page layout");
  if (from == to) return refuse("a move changes the memory config");
  if (!is_tiled(call.in())) return by_rows(call);
  return needs(2 * tile_of(call.in()));
}

Verdict copy(const DeviceCall& call) { return needs(2 * tile_of(call.in())); }

Verdict fill_padding(const DeviceCall& call) {
  if (is_block_float(call.in())) return refuse("the padding of block floats is not filled in place");
  if (call.in().layout.sharded() && call.in().elements() != from_end(call.in(), -2) * from_end(call.in(), -1))
    return refuse("only a single matrix is filled in shards");
  return view_of_operand(call, few_tiles(call.in()));
}

Verdict to_layout(const DeviceCall& call) {
  if (call.in().layout.page == call.out().layout.page) return refuse("to_layout changes the page layout");
  // TTNN expects an L1 result to go below all other tensors. If that left no room, it would take a kernel that can
  // fail.
  Verdict verdict = retile(call);
  if (call.out().layout.buffer == Buffer::L1) verdict.scratch_bytes += bank_bytes(call.out(), call.device);
  return verdict;
}

Verdict reshape(const DeviceCall& call) {
  const TensorType &x = call.in(), &result = call.out();
  if (x.layout.page != result.layout.page) return refuse("a reshape keeps the page layout");
  const int64_t rows = from_end(x, -2), new_rows = from_end(result, -2);
  const bool same_pages = from_end(x, -1) == from_end(result, -1) &&
                          (!is_tiled(x) || rows == new_rows || (rows % kTile == 0 && new_rows % kTile == 0));
  if (same_pages) return view_of_operand(call, 0);
  if (result.layout.sharded()) return refuse("a reshape that copies gives an interleaved result");
  if (is_block_float(x) && !all_in_dram(call)) return refuse(kDetour);
  if (!is_tiled(x)) return reshape_rows(call);
  // A result tile's map has, for each tile that it reads, room for as many runs as the busiest of them gives.
  const int64_t runs = from_end(x, -1) < 4 ? 3200 : 1536, run_bytes = 16;
  return needs(runs * run_bytes + 2 * std::max(tile_of(x), kBf16Tile));
}

Verdict transpose(const DeviceCall& call) {
  const TensorType& x = call.in();
  if (is_block_float(x) && !all_in_dram(call)) return refuse(kDetour);
  const Ints& perm = call.op.attrs[attr::perm];
  const int64_t kept_axes = is_tiled(x) ? 2 : 1;
  bool changes_nothing = true;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    if (perm[axis] != axis && (x.dim(axis) > 1 || axis >= x.rank() - kept_axes)) changes_nothing = false;
  if (changes_nothing) return view_of_operand(call, 0);
  return is_tiled(x) ? needs(few_tiles(x)) : by_rows(call);
}

Verdict slice(const DeviceCall& call) {
  const Attributes& attrs = call.op.attrs;
  if (attrs[attr::step] < 1) return refuse("a slice's step is positive");

  if (call.in().shape == call.out().shape) return refuse("a slice leaves something out");
  const bool whole_tiles = is_tiled(call.in()) && call.in().rank() >= 2 && attrs[attr::step] == 1 &&
                           (!within_tile(call) || attrs[attr::start] % kTile == 0);
  if (whole_tiles) return needs(few_tiles(call.in()));
  return is_block_float(call.in()) ? refuse("block floats are cut only at the edges of tiles") : detour(call);
}

Verdict concat(const DeviceCall& call) {
  const TensorType& first = call.in();
  if (!all_tensors(call, [&](const TensorType& type) {
        return type.dtype == first.dtype && type.layout.page == first.layout.page;
      }))
    return refuse("the parts share one dtype and one page layout");
  const int64_t axis = call.op.attrs[attr::axis];
  const bool whole_tiles =
      is_tiled(first) && first.rank() >= 2 && std::ssize(call.operands) <= kMostJoinedAtOnce &&
      (!within_tile(call) || all_tensors(call, [&](const TensorType& type) { return type.dim(axis) % kTile == 0; }));
  if (whole_tiles) return needs(few_tiles(first));
  if (is_block_float(first)) return refuse("block floats are joined only at the edges of tiles");
  // Rows that are not aligned are joined as columns, which are held whole.
  if (!is_tiled(first)) return axis == first.rank() - 1 ? detour(call, needs_all_l1(call)) : detour(call);
  // Parts that end inside a tile may instead be joined in three double buffers.
  const int64_t buffers = (6 * kTile + 4) * row_bytes(call.out()) + 2 * std::ssize(call.operands) * few_tiles(first);
  return detour(call, needs_up_to(call, buffers, 2 * few_tiles(first)));
}

Verdict broadcast(const DeviceCall& call) {
  const TensorType &x = call.in(), &result = call.out();
  if (x.rank() != result.rank() || x.shape == result.shape) return refuse("a broadcast keeps the rank, and grows");
  return detour(call);
}

Verdict pad(const DeviceCall& call) {
  const TensorType& x = call.in();
  if (!is_tiled(x)) return detour(call, needs_all_l1(call));
  if (call.op.attrs[attr::before] != 0) return refuse("tiles are padded only at the end");
  // The new elements may be the tiles' own padding, which is then filled in place.
  if (physical_extent(x) == physical_extent(call.out()) && !is_block_float(x))
    return view_of_operand(call, few_tiles(x));
  if (x.rank() < 2) return refuse("a vector is padded beyond its last tile only in row-major layout");
  return x.rank() <= 4 && !is_block_float(x) ? needs(few_tiles(x)) : detour(call);
}

Verdict embedding(const DeviceCall& call) {
  if (is_tiled(call.in(0)) || is_tiled(call.in(1)) || call.in(1).dtype != DType::BF16 ||
      call.out().dtype != DType::BF16)
    return refuse("an embedding takes row-major indices and a row-major bf16 table, and gives bf16");
  const bool whole_tiles = call.out().dim(-1) % kTile == 0 && call.out().dim(-2) % kTile == 0;
  if (!whole_tiles && !all_in_dram(call)) return refuse(kDetour);
  return needs_up_to(call, (4 * kTile + 4) * row_bytes(call.out()) + few_tiles(call.out()), 256 * kBf16Tile + 128);
}

Op& place_embedding(Placer& on, const Op& op) {
  const Value table = op.operand(ops::embedding.table);
  const Value indices = on.indices(op.operand(ops::embedding.indices), table.dim(0), Page::RowMajor);
  return emit_on_device(Placer::call_of(op), {indices, on.as(table, DType::BF16, Page::RowMajor)}, DType::BF16);
}

}  // namespace

DeviceOps movement_ops() {
  return {
      {.op = ops::move,
       .operands = Sharded,
       .results = Sharded,
       .pages = Pages::Any,
       .legal = move,
       .cost = costs::move,
       .call = "ttnn.to_memory_config({0}, {memory})"},
      {.op = ops::copy, .legal = copy, .cost = costs::move, .call = "ttnn.clone({0}, {memory})"},
      {.op = ops::fill_padding,
       .operands = Sharded,
       .results = Sharded,
       .legal = fill_padding,
       .cost = costs::stream,
       .call = "ttnn.fill_implicit_tile_padding({0}, {value})"},
      {.op = ops::to_layout,
       .pages = Pages::Either,
       .legal = to_layout,
       .cost = costs::to_layout,
       .call = "ttnn.to_layout({0}, {layout}, {memory})"},
      {.op = ops::reshape,
       .place = Placer::movement,
       .integers = Integers::Yes,
       .operands = Sharded,
       .results = Sharded,
       .pages = Pages::Either,
       .legal = reshape,
       .cost = costs::reshape,
       .call = "ttnn.reshape({0}, {result_shape}, {memory})"},
      {.op = ops::transpose,
       .place = Placer::movement,
       .integers = Integers::Yes,
       .pages = Pages::Either,
       .legal = transpose,
       .cost = costs::transpose,
       .call = "ttnn.permute({0}, {perm}, {memory})"},
      {.op = ops::slice,
       .place = Placer::movement,
       .integers = Integers::Yes,
       .pages = Pages::Either,
       .legal = slice,
       .cost = costs::rearrange,
       .call = "ttnn.slice({0}, {starts}, {ends}, {steps}, {memory})"},
      {.op = ops::concat,
       .place = Placer::movement,
       .integers = Integers::Yes,
       .pages = Pages::Either,
       .legal = concat,
       .cost = costs::rearrange,
       .call = "ttnn.concat([{operands}], dim={axis}, {memory})"},
      {.op = ops::broadcast,
       .place = Placer::movement,
       .integers = Integers::Yes,
       .pages = Pages::Either,
       .legal = broadcast,
       .cost = costs::rearrange,
       .call = "ttnn.repeat({0}, {repeats}, {memory})"},
      {.op = ops::pad,
       .place = Placer::movement,
       .integers = Integers::Yes,
       .pages = Pages::Either,
       .legal = pad,
       .cost = costs::rearrange,
       .call = "ttnn.pad({0}, {widths}, value={value=0.0}, {memory})"},
      {.op = ops::embedding,
       .place = place_embedding,
       .integers = Integers::Yes,
       .converts = true,
       .pages = Pages::Either,
       .legal = embedding,
       .cost = costs::embedding,
       .call = "ttnn.embedding({0}, {1}, layout={layout}, dtype={dtype}, {memory})"},
  };
}

}  // namespace tessel::rules
