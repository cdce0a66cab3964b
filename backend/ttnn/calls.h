#pragma once

// Each op as one Python expression. The names that these use are defined in backend/ttnn/python/.

#include "runtime/device/device.h"
#include "runtime/ops/op.h"

namespace tessel {

/// An op on Python variables.
struct PythonCall {
  const OpCall& op;
  OperandTypes operands;  // null where one is absent
  std::span<const TensorType> results;
  std::span<const std::string> names;  // of the operands
  std::string site{};                  // tells the call from the module's others, if it may keep what it prepares

  const TensorType& in(size_t index = 0) const { return *operands[index]; }
  const TensorType& out() const { return results.front(); }
};

/// The TTNN call of a device op. `card` stands for the `Card` that it runs on.
std::string ttnn_call(const PythonCall& call, const Device& device);

/// The NumPy expression of a host op.
std::string numpy_call(const PythonCall& call);

}  // namespace tessel
