#pragma once

#include "compiler/pipeline.h"

namespace tessel {

/// Recognises attention, norms, activations, rotary embedding and linear layers, which exporters spell as small ops.
/// It knows nothing of the target.
void fuse(Module& module, Remarks& remarks);

}  // namespace tessel
