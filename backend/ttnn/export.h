#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// Writes `model.py`, which runs a device program through TTNN, and `weights.bin`. Neither appears unless both do,
/// and they replace only those of an earlier export.
void export_ttnn(const Program& program, const std::string& folder);

}  // namespace tessel
