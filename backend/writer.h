#pragma once

#include "backend/assemble.h"

namespace tessel {

/// Writes a `.tsl` file, atomically. Weights are computed slab by slab on all cores, so that none is ever held whole
/// unless its expression needs that. `progress` hears the share of them that is written.
void write_program(const Assembly& assembly, const std::string& path, const std::function<void(double)>& progress = {});

}  // namespace tessel
