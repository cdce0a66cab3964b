#include "runtime/program/schedule.h"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace tessel {
namespace {

/// Removes from `pending` what the instruction or its body mentions, and appends that to `found`.
void take_mentioned(const Instruction& op, std::unordered_set<ValueId>& pending, std::vector<ValueId>& found) {
  auto take = [&](const std::vector<ValueId>& ids) {
    for (ValueId id : ids)
      if (pending.erase(id) != 0) found.push_back(id);
  };
  take(op.operands);
  take(op.results);
  if (!op.body) return;
  take(op.body->outputs);
  for (const Instruction& inner : op.body->instructions) take_mentioned(inner, pending, found);
}

bool keeps_dtype(const Instruction& op, const Entry& entry) {
  return entry.values[op.results[0]].type.dtype == entry.values[op.operands[0]].type.dtype;
}

}  // namespace

std::vector<Step> schedule(const Sequence& code) {
  std::unordered_set<ValueId> pending(code.inputs.begin(), code.inputs.end());
  for (const Instruction& op : code.instructions) pending.insert(op.results.begin(), op.results.end());
  for (ValueId id : code.outputs) pending.erase(id);

  std::vector<Step> steps(code.instructions.size());
  std::set<std::string_view> stored_next;
  for (size_t i = steps.size(); i-- > 0;) {
    const Instruction& op = code.instructions[i];
    steps[i].op = &op;
    take_mentioned(op, pending, steps[i].last_uses);
    if (op.is(ops::store_state)) stored_next.insert(op.attrs[attr::name]);
    if (op.is(ops::load_state)) steps[i].takes_state = stored_next.erase(op.attrs[attr::name]) != 0;
    if (op.body) {
      steps[i].body = schedule(*op.body);
      stored_next.clear();  // the body may load any state
    }
  }
  return steps;
}

void mark_constant_steps(const Entry& entry, std::vector<Step>& steps) {
  std::unordered_set<ValueId> computed;
  const auto is_constant = [&](ValueId id) {
    return id == kAbsent || entry.values[id].weight || computed.contains(id);
  };
  const auto can_keep = [&](ValueId id) {
    return !entry.values[id].address && !std::ranges::contains(entry.code.outputs, id);
  };
  for (Step& step : steps) {
    const Instruction& op = *step.op;
    step.once = !op.body && !op.has(OpDef::kStateful) && std::ranges::all_of(op.operands, is_constant) &&
                std::ranges::all_of(op.results, can_keep);
    if (step.once) computed.insert(op.results.begin(), op.results.end());
  }
  if (computed.empty()) return;

  std::vector<ValueId> kept;
  for (const Step& step : steps)
    if (!step.once) take_mentioned(*step.op, computed, kept);
  std::ranges::sort(kept);
  for (Step& step : steps)
    std::erase_if(step.last_uses, [&](ValueId id) { return std::ranges::binary_search(kept, id); });
}

bool is_view(const Instruction& op, const Entry& entry) { return op.has(OpDef::kView) && keeps_dtype(op, entry); }

bool can_update_in_place(const Instruction& op, const Entry& entry) {
  return op.is(ops::update_slice) && keeps_dtype(op, entry) && std::ranges::count(op.operands, op.operands[0]) == 1;
}

}  // namespace tessel
