#include "compiler/cpu/processor.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include "runtime/core/error.h"

namespace tessel::cpu {
namespace {

bool x86_has(const std::string& processor, llvm::StringRef feature) {
  llvm::SmallVector<llvm::StringRef> features;
  llvm::X86::getFeaturesForCPU(processor, features);
  return llvm::is_contained(features, feature);
}

}  // namespace

std::optional<Processor> find_processor(const std::string& name) {
  for (const InstructionSet* set : kInstructionSets)
    if (name.empty() ? set->runs_here() : name == set->name) return Processor{set, "generic"};
  if (name.empty()) return std::nullopt;
  if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) != llvm::X86::CK_None) {
    if (x86_has(name, "avx512vl")) return Processor{&kAvx512, name};
    if (x86_has(name, "avx2")) return Processor{&kAvx2, name};
    return std::nullopt;
  }
  require(llvm::AArch64::parseCpu(name).has_value(),
          "there is no processor {:?}; choose {}, {}, {}, or a name that LLVM knows, such as znver4 or neoverse-n1",
          name, kAvx2.name, kAvx512.name, kNeon.name);
  return Processor{&kNeon, name};
}

Processor require_processor(const std::string& name) {
  const std::optional<Processor> processor = find_processor(name);
  require(processor.has_value(), "kernels are generated only for processors with AVX2, AVX-512 or NEON");
  return *processor;
}

}  // namespace tessel::cpu
