#pragma once

#include "runtime/ops/op.h"

namespace tessel {

/// The op as messages name it: `"/fc/MatMul" (matmul)`.
std::string describe(const OpCall& op);

}  // namespace tessel
