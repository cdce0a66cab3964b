#pragma once

#include <unordered_set>

#include "compiler/ir/ir.h"
#include "compiler/overrides.h"
#include "compiler/tenstorrent/device.h"

namespace tessel {

/// How one product with weights is stored and computed.
struct LayerPrecision {
  DType weights;
  DType result;
  ComputeConfig compute;
  double weight_scale = 1;  // makes up for what the fidelity takes from the activations on average
};

/// What the options mean for dtypes and compute configs.
struct Precision {
  std::optional<DType> weights;  // if the user chose them
  DType activations;
  std::optional<Fidelity> fidelity;  // if the user chose it
  Fidelity highest;                  // that the device has with these sums
  ComputeConfig products;            // of two activations
  ComputeConfig attention;
  ComputeConfig statistics;  // norms, softmax and reductions
  std::vector<Override> overrides;

  /// Whether the user asked for f32, for this op or for all.
  bool wants_f32(const Op& op) const { return pins_for(op, overrides).dtype.value_or(activations) == DType::F32; }
  /// `input` is the dtype that the layer reads, and `compounds` is from `find_compounding_layers`.
  LayerPrecision of_layer(const Op& layer, DType input, bool compounds) const;
};

Precision choose_precision(const Options& options, const Device& device);

/// The layers of long chains without a norm, as in a convolutional network, along which HiFi2's errors add up.
std::unordered_set<const Op*> find_compounding_layers(const Block& block);

}  // namespace tessel
