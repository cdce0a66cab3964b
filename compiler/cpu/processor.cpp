#include "compiler/cpu/processor.h"

#include "runtime/core/error.h"

namespace tessel::cpu {

std::optional<Processor> find_processor(const std::string& name) {
  const size_t slash = name.find('/');
  for (const InstructionSet* set : kInstructionSets)
    if (name.empty() ? set->runs_here() : name.substr(0, slash) == set->name)
      return Processor{set, slash == std::string::npos ? "generic" : name.substr(slash + 1)};
  require(name.empty() || name == kNoVectors, "{:?} names no instruction set", name);
  return std::nullopt;
}

Processor require_processor(const std::string& name) {
  const std::optional<Processor> processor = find_processor(name);
  require(processor.has_value(), "kernels are generated only for processors with AVX2, AVX-512 or NEON");
  return *processor;
}

}  // namespace tessel::cpu
