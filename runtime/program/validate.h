#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// Fails unless the program is safe to run and to report on: indices are in range, each value is defined once and
/// before its uses, and each instruction has the types that its op's type rule gives.
void validate(const Program& program);

}  // namespace tessel
