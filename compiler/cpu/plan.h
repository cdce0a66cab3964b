#pragma once

#include "compiler/ir/ir.h"

namespace tessel::cpu {

/// Gives an address in the entry's arena to each value that is made and dies within one call. Values share memory once
/// they are dead, a view takes none, and `update_slice` works in place if its target dies there.
void plan_memory(Module& module);

}  // namespace tessel::cpu
