#pragma once

#include "runtime/ops/op.h"

namespace tessel {

/// Runs a device op with the roundings that a card adds to those of its dtypes. `kernel` computes the op exactly.
void run_as_card(const OpCall& op, const Kernel& kernel, std::span<Tensor> operands, std::span<const Tensor> results);

}  // namespace tessel
