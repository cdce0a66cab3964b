#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// Scales the weight of each sharded norm to make up for its kernel's gain. That is only 0.1 to 0.2%, but always the
/// same, and attention's exponentials magnify it.
void offset_norm_gains(Function& function);

}  // namespace tessel
