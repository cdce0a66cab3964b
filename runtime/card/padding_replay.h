#pragma once

#include "runtime/device/padding_tracker.h"
#include "runtime/program/program.h"

namespace tessel {

/// Runs one instruction of a loaded program on the tracker, and returns its fault. `values` are those of its entry.
inline std::string track_padding(PaddingTracker& tracker, const Instruction& op, std::span<const ValueInfo> values) {
  const auto typed = [&](std::span<const ValueId> ids) {
    std::vector<PaddingTracker::Operand> operands;
    for (const ValueId id : ids) operands.push_back({id, id == kAbsent ? nullptr : &values[id].type});
    return operands;
  };
  return tracker.run(op, typed(op.operands), typed(op.results));
}

}  // namespace tessel
