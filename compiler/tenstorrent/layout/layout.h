#pragma once

#include "compiler/pipeline.h"

namespace tessel {

/// Gives each device tensor a memory config and each op its program config, by the module's layout policy.
void choose_layouts(Module& module, Remarks& remarks);

/// Changes nothing. Remarks on each device op: the verdict on it as written, the layouts that its result could have,
/// and the rules that refuse the others.
void list_legal_layouts(Module& module, Remarks& remarks);

}  // namespace tessel
