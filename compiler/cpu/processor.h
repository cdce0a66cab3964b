#pragma once

#include <optional>
#include <string>

#include "runtime/core/instruction_set.h"

namespace tessel::cpu {

inline constexpr std::string_view kNoVectors = "baseline";

/// `Options::cpu` is the name of an instruction set, perhaps with a tuning as in "x86-64-v4/znver4", or `kNoVectors`.
struct Processor {
  const InstructionSet* set;
  std::string tuning;  // LLVM's name for it
};

/// An empty name stands for this machine. Returns nothing if the processor lacks the vectors that generated code needs.
/// Its programs then use only the runtime's kernels.
std::optional<Processor> find_processor(const std::string& name);
/// Fails in that case too.
Processor require_processor(const std::string& name);

}  // namespace tessel::cpu
