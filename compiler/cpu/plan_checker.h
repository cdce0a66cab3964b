#pragma once

#include "compiler/ir/ir.h"

namespace tessel::cpu {

/// Replays each entry's writes to its arena, and fails if an op would read a value that has been overwritten. It shares
/// no logic with the planner, so that a fault in one does not hide in the other. A value with no address is always
/// safe.
void check_plan(const Module& module);

}  // namespace tessel::cpu
