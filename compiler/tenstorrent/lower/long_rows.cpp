// Where `slice`, `concat`, `pad` and `broadcast` cut through tiles, TTNN holds whole rows in L1. Longer rows are worked
// on in runs of columns, which are cut and joined at the edges of tiles.

#include <utility>

#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/ops/call_types.h"

namespace tessel {
namespace {

/// Placement has not chosen a dtype yet, so the widest is assumed.
bool has_too_long_rows(const Op& op, const Device& device) {
  const int64_t most = longest_row_bytes(device) / element_bytes(DType::F32);
  if (op.result().rank() == 0 || !why_no_device_form(op).empty()) return false;
  if (op.result().dim(-1) <= most && (op.operand(0).rank() == 0 || op.operand(0).dim(-1) <= most)) return false;
  if (op.result().rank() == 1) return true;  // a vector always goes through rows
  CallTypes types(op);
  for (Types* list : {&types.operands, &types.results})
    for (TensorType& type : *list) type = {DType::F32, type.shape, {Buffer::Dram, Page::Tile}};
  return !judge(types.call(device, op, op.config)).legal();
}

/// Only the tiles that hold the columns go through rows.
Value columns(Value x, int64_t first, int64_t size, int64_t step = 1) {
  const int64_t offset = first % kTile;
  return slice(slice(x, -1, first - offset, offset + (size - 1) * step + 1), -1, offset, size, step);
}

/// All but the last of the runs end with a tile.
Value join(Values runs, int64_t width) {
  runs.back() = pad_to(runs.back(), -1, round_up(runs.back().dim(-1), kTile));
  while (runs.size() > 1) {
    Values joined;
    for (auto first = runs.begin(); first != runs.end();) {
      const auto last = first + std::min<int64_t>(kMostJoinedAtOnce, runs.end() - first);
      joined.push_back(concat({std::exchange(first, last), last}, -1));
    }
    runs = std::move(joined);
  }
  return slice(runs[0], -1, 0, width);
}

/// Some columns of the op's result.
Value run_of(const Op& op, int64_t first, int64_t size) {
  const Value x = op.operand(0);
  if (op.is(ops::broadcast)) {
    Shape shape = op.result().shape();
    shape.back() = size;
    return broadcast(x.dim(-1) == 1 ? x : columns(x, first, size), shape);
  }
  Values parts;
  if (op.attrs[attr::axis] != x.rank() - 1) {
    for (Value operand : op.operands()) parts.push_back(columns(operand, first, size));
    return emit(op.def, parts, op.attrs);
  }
  if (op.is(ops::slice)) {
    const int64_t step = op.attrs[attr::step];
    return columns(x, op.attrs[attr::start] + first * step, size, step);
  }
  for (int64_t start = 0; Value operand : op.operands()) {
    const int64_t low = std::max(first, start), high = std::min(first + size, start + operand.dim(-1));
    if (low < high) parts.push_back(columns(operand, low - start, high - low));
    start += operand.dim(-1);
  }
  return concat(parts, -1);
}

Value as_one_row(const Op& op) {
  Values rows;
  for (Value x : op.operands()) rows.push_back(reshape(x, {1, x.elements()}));
  const Value result = op.is(ops::broadcast) ? broadcast(rows[0], {1, op.result().elements()})
                                             : emit(op.def, rows, op.attrs.with({attr::axis, 1}));
  return reshape(result, op.result().shape());
}

Value pad_by_concat(const Op& op) {
  const Value x = op.operand(0);
  Values parts{x};
  for (const auto& side : {attr::before, attr::after}) {
    Shape shape = x.shape();
    shape.back() = op.attrs[side];
    if (shape.back() == 0) continue;
    const Value filler = broadcast(scalar_like(x, op.attrs[attr::value]), shape);
    parts.insert(side.name == attr::before.name ? parts.begin() : parts.end(), filler);
  }
  return concat(parts, -1);
}

Value by_runs(const Op& op, const Device& device) {
  if (!has_too_long_rows(op, device)) return {};
  const Value result = op.result();
  if (result.rank() == 1) return as_one_row(op);
  const bool along_rows = !op.is(ops::broadcast) && op.attrs[attr::axis] == result.rank() - 1;
  if (op.is(ops::pad) && along_rows) return pad_by_concat(op);

  // A run may start inside a tile, which then comes along.
  const int64_t reach = longest_row_bytes(device) / element_bytes(DType::F32) - kTile, width = result.dim(-1);
  int64_t size = std::max<int64_t>(reach / (along_rows ? op.attrs[attr::step] : 1), 1);
  const bool in_tiles = size >= kTile || width > reach;
  if (in_tiles) size = std::max(size - size % kTile, kTile);
  Values runs;
  for (int64_t first = 0; first < width; first += size)
    runs.push_back(run_of(op, first, std::min(size, width - first)));
  return in_tiles && runs.size() > 1 ? join(runs, width) : concat(runs, -1);
}

}  // namespace

Rules long_row_rules(const Device& device) {
  Rules rules;
  for (const OpType name : OpTypes{ops::slice, ops::concat, ops::pad, ops::broadcast})
    rules.push_back({"by-runs-of-columns", name, [&device](Op& op) { return by_runs(op, device); }});
  return rules;
}

}  // namespace tessel
