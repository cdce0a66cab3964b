#include "runtime/core/instruction_set.h"

namespace tessel {

bool InstructionSet::runs_here() const {
#if defined(__x86_64__)
  return name == kAvx512.name ? __builtin_cpu_supports("x86-64-v4") != 0
                              : name == kAvx2.name && __builtin_cpu_supports("x86-64-v3");
#elif defined(__aarch64__)
  return name == kNeon.name;
#else
  return false;
#endif
}

const InstructionSet* find_instruction_set(std::string_view name) {
  for (const InstructionSet* set : kInstructionSets)
    if (set->name == name) return set;
  return nullptr;
}

}  // namespace tessel
