#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// A program whose weights have not been read.
struct Assembly {
  Program program;
  std::vector<Weight> weights;  // the content of each of `program.weights`
};

/// Numbers the values of a module of any stage and compiles its kernels. Equal constants become one weight.
Assembly assemble(const Module& module);

/// The same with the weights read, ready for a `Session`.
std::shared_ptr<const Program> assemble_in_memory(const Module& module);

}  // namespace tessel
