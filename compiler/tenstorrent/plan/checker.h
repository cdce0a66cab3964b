#pragma once

#include "compiler/pipeline.h"

namespace tessel {

/// Fails unless TTNN would launch every op of a planned module, with its tensors at the planned addresses. It shares
/// only the legality rules with the planner, so that a fault in one does not hide in the other.
void check_plan(const Module& module);

}  // namespace tessel
