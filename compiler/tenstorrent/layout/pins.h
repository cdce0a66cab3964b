#pragma once

#include "compiler/pipeline.h"
#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// Finds the ops that the module's overrides select, sets their fidelities, and records their other pins in
/// `candidates`. Fails if an override selects no op, or if no legal choice satisfies it.
void apply_overrides(const Module& module, Candidates& candidates, Remarks& remarks);

}  // namespace tessel
