#pragma once

#include "compiler/pipeline.h"

namespace tessel::cpu {

/// Turns all the ops that generated code can do into `kernel` ops. The others stay, for the runtime's kernels.
void lower(Module& module);

// Two of its steps, as passes of their own.

/// Turns each `sdpa` into a kernel that loops over blocks of keys, with an `attend_block` for each.
void tile_attention_pass(Module& module, Remarks& remarks);
/// Spells each `attend_block` as two products and an online softmax.
void decompose_attention_pass(Module& module, Remarks& remarks);

}  // namespace tessel::cpu
