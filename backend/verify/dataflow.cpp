#include "backend/verify/dataflow.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace tessel {

std::vector<ValueId> values_read(const Instruction& op) {
  std::vector<ValueId> ids = op.operands;
  std::erase(ids, kAbsent);
  if (!op.body) return ids;
  for (const Instruction& inner : op.body->instructions) std::ranges::copy(values_read(inner), std::back_inserter(ids));
  std::ranges::copy(op.body->outputs, std::back_inserter(ids));
  return ids;
}

std::vector<const Instruction*> instructions_behind(const Entry& entry, ValueId value,
                                                    const std::function<bool(ValueId)>& stops) {
  std::unordered_set<ValueId> needed{value};
  std::vector<const Instruction*> found;
  for (const Instruction& op : entry.code.instructions | std::views::reverse) {
    if (std::ranges::none_of(op.results, [&](ValueId id) { return needed.contains(id); })) continue;
    found.push_back(&op);
    for (ValueId id : values_read(op))
      if (!stops || !stops(id)) needed.insert(id);
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace tessel
