#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// Fails unless every value is defined before its uses and has the type that its op's type rule gives.
void verify(const Module& module);

}  // namespace tessel
