#pragma once

#include "compiler/pipeline.h"
#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// Finds the ops that the module's overrides mean, sets their fidelities, and tells `candidates` of their other pins.
/// Fails if an override means no op, or if no legal choice keeps to it.
void apply_overrides(const Module& module, Candidates& candidates, Remarks& remarks);

}  // namespace tessel
