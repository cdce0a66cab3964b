#pragma once

#include <unordered_set>

#include "compiler/ir/ir.h"
#include "runtime/device/device.h"

namespace tessel {

/// What the options mean for dtypes and compute configs.
struct Precision {
  DType weights;
  DType activations;
  ComputeConfig weighted;    // products with weights
  ComputeConfig products;    // products of two activations
  ComputeConfig statistics;  // norms, softmax and reductions
};

Precision choose_precision(const Options& options, const Device& device);

/// The floats that stay f32 on the device because bf16 would ruin them: those made from integers and constants alone,
/// such as masks and rotary angles, and inputs on their way to an op that magnifies rounding, such as `sin`.
std::unordered_set<Value> find_exact_floats(const Block& block);

}  // namespace tessel
