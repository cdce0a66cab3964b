#pragma once

#include "runtime/device/device.h"
#include "runtime/program/program.h"

namespace tessel {

/// The entry's Python functions, and the statement that adds it to `ENTRIES`. `suffix` tells them from other entries'.
std::string entry_source(const Entry& entry, const Device& device, std::string_view suffix);

}  // namespace tessel
