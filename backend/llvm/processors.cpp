#include "backend/llvm/processors.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <ranges>

#include "compiler/cpu/processor.h"
#include "runtime/core/error.h"

namespace tessel {

std::string resolve_processor(const std::string& name) {
  if (find_instruction_set(name) || name == cpu::kNoVectors) return name;
  // LLVM knows this name only as an Arm processor. It stands for the most portable code of this machine's architecture.
  if (name == "generic") {
    for (const InstructionSet* set : kInstructionSets | std::views::reverse)
      if (set->runs_here()) return std::string(set->name);
    return std::string(cpu::kNoVectors);
  }
  const auto tuned = [&](const InstructionSet& set) { return fmt::format("{}/{}", set.name, name); };
  if (llvm::AArch64::parseCpu(name)) return tuned(kNeon);
  require(llvm::X86::parseArchX86(name, /*Only64Bit=*/true) != llvm::X86::CK_None,
          "there is no processor {:?}; choose {}, {}, {}, or a name that LLVM knows, such as znver4 or neoverse-n1",
          name, kAvx2.name, kAvx512.name, kNeon.name);
  llvm::SmallVector<llvm::StringRef> features;
  llvm::X86::getFeaturesForCPU(name, features);
  if (llvm::is_contained(features, "avx512vl")) return tuned(kAvx512);
  return llvm::is_contained(features, "avx2") ? tuned(kAvx2) : std::string(cpu::kNoVectors);
}

}  // namespace tessel
