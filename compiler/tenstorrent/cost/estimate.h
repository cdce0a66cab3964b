#pragma once

#include "compiler/pipeline.h"

namespace tessel {

/// Records the cost model's estimate on each op, and on each entry its latency, lower bound, DRAM traffic and peak of
/// L1.
void record_estimates(Module& module);

/// The same, with a remark on each op that takes time and on each entry.
void list_estimates(Module& module, Remarks& remarks);

}  // namespace tessel
