#pragma once

#include <unordered_set>

#include "compiler/ir/ir.h"
#include "compiler/overrides.h"
#include "runtime/device/device.h"

namespace tessel {

/// What the options mean for dtypes and compute configs.
struct Precision {
  DType weights;
  DType activations;
  ComputeConfig weighted;    // products with weights
  ComputeConfig compounding;  // those of them whose errors no norm holds in check
  ComputeConfig products;    // products of two activations
  ComputeConfig statistics;  // norms, softmax and reductions
  bool compensates = false;  // the weights of `weighted` products are scaled by `kHiFi2Compensation`
  std::vector<Override> overrides{};

  /// The dtypes of a layer with weights, which an override may have pinned.
  DType weights_of(const Op& layer) const;
  DType result_of(const Op& layer) const;
};

Precision choose_precision(const Options& options, const Device& device);

/// HiFi2 drops the last bit of a bf16 activation, which takes 2^-8 / (2 ln 2) of it on average.
inline constexpr double kHiFi2Compensation = 1.0028;

/// The layers of long chains without a norm, as in a convolutional network, along which HiFi2's errors add up.
std::unordered_set<const Op*> find_compounding_layers(const Block& block);

/// The floats that stay f32 on the device because bf16 would ruin them: those made from integers and constants alone,
/// such as masks and rotary angles, and inputs on their way to an op that magnifies rounding, such as `sin`.
std::unordered_set<Value> find_exact_floats(const Block& block);

}  // namespace tessel
