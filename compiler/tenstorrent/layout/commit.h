#pragma once

#include "compiler/pipeline.h"
#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// Writes a policy's choices into the IR, with a `move` wherever a consumer wants another layout than its operand has.
/// Where L1 runs out, the live tensor with the farthest last use is spilled to DRAM, and failing that the op itself is
/// demoted. What it leaves can always be planned.
void commit(Function& function, const Assignment& assignment, Candidates& candidates, Remarks& remarks);

void remove_moves(Function& function);

}  // namespace tessel
