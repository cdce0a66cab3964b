#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// A run of instructions that becomes one Python function.
struct Phase {
  std::vector<ValueId> inputs;
  std::vector<const Instruction*> instructions;
  std::vector<ValueId> outputs;
};

/// An entry, cut so that a trace can replay its middle. Each phase takes the outputs of those before it.
struct Phases {
  Phase upload;  // the host's work on the inputs, and the transfers to the device
  Phase compute;
  Phase download;  // the transfers back, and the host's work on the outputs
  /// The first instruction of `compute` that needs the host on every call; null if there is none.
  const Instruction* untraceable = nullptr;
};

Phases split_into_phases(const Entry& entry);

}  // namespace tessel
