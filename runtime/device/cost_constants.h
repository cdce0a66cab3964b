#pragma once

#include "runtime/device/device.h"

namespace tessel {

/// The constants of the compiler's cost model for an architecture.
CostConstants cost_constants(std::string_view arch);

}  // namespace tessel
