#pragma once

#include "runtime/kernels/products.h"
#include "runtime/ops/families.h"

namespace tessel {

// What matrix products and convolutions share. Their operands are `x, weight, bias?`.

/// Checks the dtypes, the bias and the activation of a layer with `outputs` channels.
void check_layer(const OpCall& call, OperandTypes operands, int64_t outputs);

using LayerKernel = void (*)(const OpCall& call, const Layer& layer, const Tensor& result);

/// An op that can keep its packed weight from one call to the next.
OpSemantics layer_op(OpType name, Types (*infer)(const OpCall&, OperandTypes), LayerKernel kernel);

}  // namespace tessel
