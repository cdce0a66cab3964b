#pragma once

#include "runtime/program/session.h"

namespace tessel {

/// A way to run a program's entries, with the states that they share.
class Executor {
 public:
  virtual ~Executor() = default;

  /// `inputs` are in the entry's order, and of its types.
  virtual Tensors run(size_t entry, const Tensors& inputs) = 0;
  virtual void reset_states() = 0;
};

// The program and the options must outlive the executor.

/// Runs any program, finding room for each result as it goes.
std::unique_ptr<Executor> make_interpreter(const Program& program, const SessionOptions& options);
/// Runs a `cpu` program in memory that is planned ahead. Null if it cannot be planned.
std::unique_ptr<Executor> make_arena_executor(const Program& program, const SessionOptions& options);

/// The op's kernel; one that keeps what it derives from its weight, if it can.
Kernel kernel_for(const Instruction& op, const Entry& entry);

}  // namespace tessel
