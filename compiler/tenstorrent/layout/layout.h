#pragma once

#include "compiler/pipeline.h"

namespace tessel {

/// Gives each device tensor a memory config and each op its program config, by the module's layout policy.
void choose_layouts(Module& module, Remarks& remarks);

/// Adds a remark for each device op, saying whether it is legal as written, which layouts its result could have, and
/// which rules refuse the others. The module is unchanged.
void list_legal_layouts(Module& module, Remarks& remarks);

}  // namespace tessel
