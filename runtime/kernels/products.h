#pragma once

#include "runtime/kernels/bf16_sums.h"
#include "runtime/ops/catalog.h"

namespace tessel {

class Primitive;

/// Where a kernel keeps its primitive and packed weight, if it is always called with the same shapes and weight.
using Kept = std::shared_ptr<const Primitive>;

/// `activation(x * weight + bias)`, where the product is a matrix product or a convolution. The tensors may have any
/// dtypes; floats narrower than f32 are accumulated in f32, unless the layer has `bf16_sums`.
struct Layer {
  Tensor x, weight;
  Tensor bias{};        // may be absent
  OpType activation{};  // a unary op, or none
  Kept* kept = nullptr;
  std::optional<Bf16Sums> bf16_sums{};

  DType wide() const;
  /// Whether oneDNN should compute `result` from this many products for each element: it has no integers or f64, and
  /// starting it would take longer than a tiny job.
  bool suits_onednn(const Tensor& result, int64_t depth) const;
  /// Completes `sums`, which are of the wide dtype, and converts them to `result`. A oneDNN primitive will have `fused`
  /// the bias and most activations already.
  void finish(const Tensor& sums, bool fused, const Tensor& result) const;
};

/// `x` is `[..., M, K]` and `weight` is `[..., K, N]`, or `[..., N, K]` if `transposed`. Batch axes broadcast.
void matmul(const Layer& layer, bool transposed, const Tensor& result);

}  // namespace tessel
