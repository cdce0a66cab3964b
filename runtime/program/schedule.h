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
  /// It gives the same results in every run, so only the first needs it.
  bool once = false;
  std::vector<Step> body;
};

std::vector<Step> schedule(const Sequence& code);

/// Marks the steps that depend on no input or state, unless a result is an output or has an address. What the other
/// steps read of their results is never released.
void mark_constant_steps(const Entry& entry, std::vector<Step>& steps);

/// Whether its result is its first operand's memory, unchanged.
bool is_view(const Instruction& op, const Entry& entry);
/// Whether it is still right if its result has its first operand's memory, which it then changes.
bool can_update_in_place(const Instruction& op, const Entry& entry);

}  // namespace tessel
