#include "runtime/program/schedule.h"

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

}  // namespace tessel
