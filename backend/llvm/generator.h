#pragma once

#include <llvm-c/Types.h>

#include "compiler/ir/ir.h"
#include "runtime/core/instruction_set.h"

namespace tessel::codegen {

/// Translates the body of a `kernel` into `function`, a `KernelFunction`. Returns the bytes of scratch that it needs.
int64_t generate(const Block& body, LLVMValueRef function, const InstructionSet& set);

}  // namespace tessel::codegen
