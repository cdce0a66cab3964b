#pragma once

#include "compiler/pipeline.h"

namespace tessel {

/// Leaves only ops that the target has, in its dtypes, and records what became of each attention block.
/// On a device each op is then one TTNN call on DRAM interleaved tensors; docs/lowering.md lists them.
void lower(Module& module, Remarks& remarks);

}  // namespace tessel
