#pragma once

#include "compiler/ir/ir.h"
#include "runtime/device/device.h"

namespace tessel {

/// Gives each op the tile padding that it needs, and records in each type what its padding holds. That stays true in
/// any order of the ops and with any memory configs, so the policies need not know of it.
void set_padding(Function& function, const Device& device);

}  // namespace tessel
