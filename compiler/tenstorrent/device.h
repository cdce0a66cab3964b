#pragma once

#include "runtime/device/device.h"

namespace tessel {

/// The device of a compilation: the description if there is one, and otherwise the built-in `target`. It has all of the
/// cost model's constants.
Device find_device(std::string_view target, std::string_view description);

}  // namespace tessel
