#pragma once

#include "compiler/pipeline.h"
#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// Minimises each entry's estimated latency with a beam search. After each op it keeps the cheapest plan for each
/// assignment of layouts to the live values. Every plan simulates TTNN's allocator, so every plan would launch. If no
/// plan has room for some op, the entry falls back on the greedy policy, and a remark says so.
void search_layouts(Module& module, Candidates& candidates, Remarks& remarks);

}  // namespace tessel
