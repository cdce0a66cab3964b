#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// An instruction, with what the executor can work out about it before running anything.
struct Step {
  const Instruction* op = nullptr;
  /// The values of its own sequence that nothing reads after it.
  std::vector<ValueId> last_uses;
  /// For a `load_state`: the state is stored before it is loaded again, so the loaded value may take its buffer.
  bool takes_state = false;
  std::vector<Step> body;
};

std::vector<Step> schedule(const Sequence& code);

}  // namespace tessel
