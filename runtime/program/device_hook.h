#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// What the executor asks of whoever stands in for the device of a device program.
class DeviceHook {
 public:
  virtual ~DeviceHook() = default;

  // Around each call of an entry.
  virtual void enter(const Entry& entry) = 0;
  virtual void leave() = 0;

  /// Comes before each instruction but a loop. If it returns false, the device would compute garbage, and the executor
  /// has each result spoiled instead of running the instruction.
  virtual bool launch(const Instruction& op) = 0;
  virtual void spoil(const Tensor& result) = 0;
  /// Runs in place of `kernel`, which computes the op exactly.
  virtual void compute(const Instruction& op, const Kernel& kernel, std::span<const Tensor> operands,
                       std::span<const Tensor> results) = 0;
  /// Comes after each instruction.
  virtual void finish(const Instruction& op) = 0;

  /// A loop hands each value of `from` on to its counterpart in `to`, all at once.
  virtual void carry(std::span<const ValueId> from, std::span<const ValueId> to) = 0;
};

}  // namespace tessel
