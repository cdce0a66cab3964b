#pragma once

#include "runtime/ops/op.h"

namespace tessel {

/// Drops from the factors of a product the mantissa bits that the matrix engine ignores at the op's math fidelity.
/// Other ops and operands are left alone.
void cut_to_fidelity(const OpCall& op, std::span<Tensor> operands);

}  // namespace tessel
