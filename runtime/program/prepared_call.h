#pragma once

#include "runtime/program/launcher.h"

namespace tessel {

/// An instruction with all that can be looked up before the first run.
struct PreparedCall {
  enum class Kind : uint8_t { GeneratedKernel, ReferenceKernel, View, LoadState, StoreState, Loop };

  const Instruction* op = nullptr;
  Kind kind = Kind::ReferenceKernel;
  bool once = false;                 // see `Step`
  bool takes_state = false;          // likewise
  bool may_reuse_operand = false;    // its result may take the buffer of its first operand, which dies here
  size_t state = 0;                  // the index in `Program::states` of what it loads or stores
  std::vector<ValueId> unplanned{};  // the results that need a buffer, as they are not in the arena
  std::vector<ValueId> released{};   // the values outside the arena that nothing reads after it
  std::vector<PreparedCall> body{};

  std::vector<ValueId> arguments{};  // a kernel's operands, padded with absent ones, then its results
  Launcher::Launch launch{};
  std::vector<std::byte*> addresses{};  // of the arguments of a generated kernel
  Kernel kernel{};
  Tensors tensors{};  // the arguments of a reference kernel, which own no memory
};

struct CallOptions {
  bool uses_arena = false;
  /// Leaves out the views in the arena, and marks what needs to run only once.
  bool skips_idle_work = false;
};

std::vector<PreparedCall> prepare_calls(const Program& program, const Entry& entry, const Launcher& launcher,
                                        CallOptions options);

}  // namespace tessel
