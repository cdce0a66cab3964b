#pragma once

#include "compiler/pipeline.h"
#include "runtime/device/device.h"

namespace tessel {

/// Keeps the ops in the order that `layout` left them, frees each buffer after its last use, and gives L1 tensors the
/// addresses that TTNN's allocator will. Then has the plan checked.
void plan_memory(Module& module);

/// Whether planning the entry would succeed. Leaves it unplanned.
bool fits_in_l1(Function& function, const Device& device);

}  // namespace tessel
