#pragma once

#include <cstdint>
#include <functional>

namespace tessel {

/// Calls `body(first, last)` on ranges that cover `[0, count)`. `work` is roughly how many elements one item touches:
/// small jobs stay on the calling thread and never start OpenMP. An exception from `body` reaches the caller.
void parallel_for(int64_t count, int64_t work, const std::function<void(int64_t, int64_t)>& body);

}  // namespace tessel
