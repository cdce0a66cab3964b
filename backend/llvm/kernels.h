#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace tessel {

/// The machine code of all the `kernel` ops of a module.
struct CompiledKernels {
  struct Placement {
    int64_t code_offset = 0;
    int64_t scratch_bytes = 0;
  };

  MachineCode code;
  std::unordered_map<const Op*, Placement> placements;
};

/// Equal kernels are compiled once.
CompiledKernels compile_kernels(const Module& module);

/// The same kernels for people to read.
struct KernelListing {
  std::string llvm_ir, assembly;
};
/// Nothing for a target that has no machine code.
std::optional<KernelListing> list_kernels(const Module& module);

}  // namespace tessel
