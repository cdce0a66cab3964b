#pragma once

#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// tt-mlir's policy, re-implemented: a beam of the best layouts for each op in turn, ranked by a fixed local
/// preference and with no regard for other live tensors, then a walk back that settles each producer.
Assignment assign_greedily(const Function& function, Candidates& candidates);

}  // namespace tessel
