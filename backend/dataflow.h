#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// The instruction's operands, and all that its body reads.
std::vector<ValueId> values_read(const Instruction& op);

/// The instructions that `value` is computed by, in order. The search back from it ends at any value for which `stops`
/// holds. A loop counts as one instruction.
std::vector<const Instruction*> instructions_behind(const Entry& entry, ValueId value,
                                                    const std::function<bool(ValueId)>& stops = {});

}  // namespace tessel
