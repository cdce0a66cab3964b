#include "runtime/program/arena.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/program/schedule.h"

namespace tessel {
namespace {

int64_t bytes_of(const ValueInfo& value) { return value.type.elements() * element_bytes(value.type.dtype); }

bool overlap(const ValueInfo& a, const ValueInfo& b) {
  return a.address && b.address &&
         std::max(*a.address, *b.address) < std::min(*a.address + bytes_of(a), *b.address + bytes_of(b));
}

}  // namespace

int64_t arena_bytes(const Entry& entry) {
  int64_t limit = 0;
  for (const ValueInfo& value : entry.values)
    if (value.address) limit = std::min(limit + round_up(bytes_of(value), kArenaAlignment), kMaxElements);

  int64_t end = 0;
  for (size_t id = 0; id < entry.values.size(); ++id) {
    const ValueInfo& value = entry.values[id];
    if (!value.address) continue;
    require(*value.address >= 0 && *value.address <= limit - bytes_of(value),
            "value {} lies at {}, and reaches outside an arena of at most {} bytes", id, *value.address, limit);
    require(*value.address % kArenaAlignment == 0, "value {} lies at {}, which is not a multiple of {}", id,
            *value.address, kArenaAlignment);
    end = std::max(end, *value.address + bytes_of(value));
  }
  return end;
}

void check_addresses(const Instruction& op, const Entry& entry) {
  if (is_view(op, entry)) {
    require(entry.values[op.results[0]].address == entry.values[op.operands[0]].address,
            "a view must have the address of its operand");
    return;
  }
  for (const ValueId id : op.results) {
    const ValueInfo& result = entry.values[id];
    if (!result.address) continue;
    const bool in_place = can_update_in_place(op, entry) && result.address == entry.values[op.operands[0]].address;
    for (const ValueId operand : std::span(op.operands).subspan(in_place ? 1 : 0))
      require(operand == kAbsent || !overlap(result, entry.values[operand]), "its result overlaps value {}", operand);
    for (const ValueId other : op.results)
      require(other == id || !overlap(result, entry.values[other]), "its results overlap");
  }
}

}  // namespace tessel
