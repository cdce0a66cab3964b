// Decides where each op runs, and rebuilds those that the device runs as their records say.

#include "compiler/tenstorrent/lower/placer.h"
#include "compiler/tenstorrent/lower/sites.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/ops/device_op.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// Such a cast needs no op of its own: each user converts the source to what it wants.
bool skip_cast(const Op& op, const Ranges& ranges, Copies& copies) {
  if (!op.is(ops::cast)) return false;
  const DType from = op.operand(0).dtype(), to = op.result().dtype();
  const bool keeps_values = is_float(to) || (!is_float(from) && ranges.fits(op.operand(0), to));
  if (keeps_values) copies.define_as(op.result(), op.operand(0));
  return keeps_values;
}

void place_state(const Op& op, Placer& placer) {
  const OpCall call{op.def, op.attrs.without(attr::on_device)};
  if (op.is(ops::store_state)) {
    Builder::of(op.operand(0)).create(call, {placer.bf16(op.operand(0))});
  } else {
    const Value loaded = Builder::of(op.result()).create(call, {}).result();
    loaded.set_layout({.buffer = Buffer::Dram, .page = Page::Tile});
    placer.copies.define(op.result(), loaded);
  }
}

void place_on_device(const Op& op, Placer& placer) {
  if (op.has(OpDef::kStateful)) return place_state(op, placer);
  const DeviceOp* record = find_device_op(op.def);
  require(record && record->place, "{} has no device form", describe(op));
  const Op& placed = record->place(placer, op);
  for (size_t i = 0; i < op.results().size(); ++i) placer.copies.define(op.result(i), placed.result(i));
}

void read_on_host(Op& op, Copies& copies) {
  for (const auto [reader, index] : reads_of(op)) reader->set_operand(index, copies.on_host(reader->operand(index)));
}

}  // namespace

// The device's ops are appended, which leaves the host ops that come before them at the top.
void place(Function& function, const Device& device, const Precision& precision, Remarks& remarks) {
  const Block& block = function.body();
  const std::vector<Op*> ops = block.ops();
  const Ranges ranges(block);
  const Exactness exactness = find_exactness(block, ranges, precision);
  remarks.append_range(exactness.remarks);
  const std::unordered_map<const Op*, Site> sites = choose_sites(block, ranges, exactness, device, remarks);
  Placer placer(block, ranges, exactness, device, precision);
  Builder builder(function.body());
  for (Op* op : ops) {
    builder.sources = op->sources;
    const Site site = sites.at(op);
    if (site == Site::Device && !skip_cast(*op, ranges, placer.copies)) place_on_device(*op, placer);
    if (site == Site::HostBetween) {
      read_on_host(*op, placer.copies);
      op->move_before(block.terminator());
    }
    if (site == Site::HostBefore) skip_cast(*op, ranges, placer.copies);
  }
  builder.sources.clear();
  for (Op* op : ops)
    if (sites.at(op) == Site::HostAfter) read_on_host(*op, placer.copies);
  read_on_host(block.terminator(), placer.copies);
  for (Op* op : ops)
    if (sites.at(op) == Site::HostAfter) op->move_before(block.terminator());
  // The rewriter would keep these for their effects.
  for (Op* op : ops)
    if (op->is(ops::store_state) && sites.at(op) == Site::Device) op->erase();
  rewrite(function, device_fusion_rules());
}

}  // namespace tessel
