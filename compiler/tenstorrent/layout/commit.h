#pragma once

#include "compiler/pipeline.h"
#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// Writes a policy's choices into the IR, with a `move` wherever a consumer wants another layout than its operand has.
/// Where L1 runs out, it spills the live tensor with the farthest last use to DRAM. If that is not enough, it moves the
/// op's own tensors there. The `plan` stage always succeeds on the result.
void commit(Function& function, const Assignment& assignment, Candidates& candidates, Remarks& remarks);

/// The `dram` policy, which keeps every tensor in DRAM.
Assignment assign_dram(const Function& function, Candidates& candidates);

void remove_moves(Function& function);

}  // namespace tessel
