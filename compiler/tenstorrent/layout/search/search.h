#pragma once

#include "compiler/pipeline.h"
#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// Minimises each entry's estimated latency. It walks the ops and keeps, for each placement of the live values, the
/// cheapest way to reach it. TTNN's allocator is followed all along, so that whatever is kept would launch.
void search_layouts(Module& module, Candidates& candidates, Remarks& remarks);

}  // namespace tessel
