#include "backend/ttnn/phases.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "backend/dataflow.h"
#include "backend/report/report.h"

namespace tessel {
namespace {

using Ids = std::set<ValueId>;

Ids reads_of(const Phase& phase) {
  Ids reads;
  for (const Instruction* op : phase.instructions) reads.insert_range(values_read(*op));
  return reads;
}

/// Those of the phase's inputs and results that are `wanted`.
std::vector<ValueId> known_to(const Phase& phase, const Ids& wanted) {
  std::vector<ValueId> ids = phase.inputs;
  for (const Instruction* op : phase.instructions) ids.append_range(op->results);
  std::erase_if(ids, [&](ValueId id) { return !wanted.contains(id); });
  return ids;
}

}  // namespace

Phases split_into_phases(const Entry& entry) {
  const auto movable = [&](const Instruction& op, OpType transfer) {
    return !op.body && !op.has(OpDef::kStateful) && (op.is(transfer) || !runs_on_device(op, entry));
  };
  const auto is_constant = [&](ValueId id) { return id == kAbsent || entry.values[id].weight; };
  Phases phases;
  auto& [upload, compute, download, untraceable] = phases;

  std::vector<const Instruction*> rest;
  Ids early(entry.code.inputs.begin(), entry.code.inputs.end());
  for (const Instruction& op : entry.code.instructions) {
    const auto is_early = [&](ValueId id) { return is_constant(id) || early.contains(id); };
    const bool first = movable(op, ops::to_device) && std::ranges::all_of(op.operands, is_early);
    (first ? upload.instructions : rest).push_back(&op);
    if (first) early.insert(op.results.begin(), op.results.end());
  }
  // Other device ops than moves may write in place, so no transfer back is put off beyond one.
  const auto last = std::ranges::find_if(rest | std::views::reverse, [&](const Instruction* op) {
    return !movable(*op, ops::to_host) && !op->is(ops::move);
  });
  for (auto op = rest.begin(); op != rest.end(); ++op)
    (op < last.base() || (*op)->is(ops::move) ? compute : download).instructions.push_back(*op);

  download.outputs = entry.code.outputs;
  Ids wanted = reads_of(download);
  wanted.insert(download.outputs.begin(), download.outputs.end());
  upload.inputs = entry.code.inputs;
  compute.outputs = known_to(compute, wanted);
  compute.inputs = known_to(upload, reads_of(compute));
  download.inputs = known_to(upload, wanted);
  upload.outputs = compute.inputs;
  upload.outputs.append_range(download.inputs);
  download.inputs.insert(download.inputs.begin(), compute.outputs.begin(), compute.outputs.end());

  for (const Instruction* op : compute.instructions | std::views::reverse) {
    const auto on_host = [&](ValueId id) { return !is_constant(id) && !entry.values[id].type.layout.on_device(); };
    if (op->body || std::ranges::any_of(op->operands, on_host) || std::ranges::any_of(op->results, on_host))
      untraceable = op;
  }
  return phases;
}

}  // namespace tessel
