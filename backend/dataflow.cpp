#include "backend/dataflow.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace tessel {

std::vector<ValueId> values_read(const Instruction& op) {
  std::vector<ValueId> ids = op.operands;
  std::erase(ids, kAbsent);
  if (!op.body) return ids;
  for (const Instruction& inner : op.body->instructions) ids.append_range(values_read(inner));
  ids.append_range(op.body->outputs);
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
