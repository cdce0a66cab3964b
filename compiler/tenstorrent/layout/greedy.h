#pragma once

#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// A re-implementation of tt-mlir's policy. A forward pass keeps the best few layouts of each op, ranked by fixed local
/// preferences that ignore other live tensors. A backward pass then picks one for each op.
Assignment assign_greedily(const Function& function, Candidates& candidates);

}  // namespace tessel
