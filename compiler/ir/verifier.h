#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// Fails unless every value is defined before its uses and has the type that its op's type rule gives.
void verify(const Module& module);

/// The part of `verify` that looks at one op alone.
void verify_types(const Op& op);

/// The op's type rule, applied to values of the IR.
Types infer_types(const OpCall& call, const Values& operands);

}  // namespace tessel
