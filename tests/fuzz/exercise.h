#pragma once

// What the fuzzers do with input that was accepted. Only `Error` is a proper way for it to fail.

#include "compiler/ir/ir.h"

namespace tessel::fuzz {

/// Runs a small program on zeros. Never runs one that holds machine code.
void exercise(const std::shared_ptr<const Program>& program);

/// Checks that the text form round-trips, and runs a small module before and after the passes that need no target.
void exercise(Module& module);

}  // namespace tessel::fuzz
