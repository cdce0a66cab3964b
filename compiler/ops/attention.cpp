#include "compiler/ops/attention.h"

#include <cmath>

#include "compiler/ops/build.h"

namespace tessel {
namespace {

Value as_rank_4(Value x) { return x ? reshape(x, padded_to_rank(x.shape(), 4)) : x; }

std::optional<int64_t> optional_integer(const Attributes& attrs, const Key<int64_t>& name) {
  return attrs.has(name) ? std::optional(attrs[name]) : std::nullopt;
}

}  // namespace

Attention Attention::of(const Op& sdpa) {
  return {.q = sdpa.operand(ops::sdpa.q),
          .k = sdpa.operand(ops::sdpa.k),
          .v = sdpa.operand(ops::sdpa.v),
          .bias = sdpa.operand(ops::sdpa.bias),
          .outside = sdpa.operand(ops::sdpa.outside),
          .keep = sdpa.operand(ops::sdpa.keep),
          .sink = sdpa.operand(ops::sdpa.sink),
          .position = sdpa.operand(ops::sdpa.position),
          .scale = sdpa.attrs[attr::scale],
          .softcap = sdpa.attrs[attr::softcap],
          .band_low = optional_integer(sdpa.attrs, attr::band_low),
          .band_high = optional_integer(sdpa.attrs, attr::band_high),
          .zero_dead_rows = sdpa.attrs[attr::zero_dead_rows],
          .source = std::string(
              sdpa.attrs.get(attr::source, sdpa.sources.empty() ? std::string_view() : sdpa.sources.front()))};
}

Value Attention::build() const {
  Attributes attrs{{attr::scale, scale}};
  if (softcap != 0) attrs.set({attr::softcap, softcap});
  if (band_low) attrs.set({attr::band_low, *band_low});
  if (band_high) attrs.set({attr::band_high, *band_high});
  if (zero_dead_rows) attrs.set({attr::zero_dead_rows, 1});
  const std::vector<std::string>& sources = Builder::of(q).sources;
  if (!source.empty() || !sources.empty()) attrs.set({attr::source, source.empty() ? sources.front() : source});
  return emit(ops::sdpa, {q, k, v, as_rank_4(bias), as_rank_4(outside), as_rank_4(keep), as_rank_4(sink), position},
              std::move(attrs));
}

Value Attention::build_mask() const {
  if (!banded()) return as_rank_4(bias);
  const Value key = reshape(iota(q, keys()), {1, 1, 1, keys()});
  Value query = reshape(iota(q, queries()), {1, 1, queries(), 1});
  if (position) query = query + reshape(cast(position, DType::I64), {position.elements(), 1, 1, 1});
  Value inside;
  if (band_low) inside = emit(ops::greater_equal, {key, query + static_cast<double>(*band_low)});
  if (band_high) {
    const Value below = emit(ops::less_equal, {key, query + static_cast<double>(*band_high)});
    inside = inside ? emit(ops::and_, {inside, below}) : below;
  }
  Builder& builder = Builder::of(q);
  const Value within = bias ? cast(bias, DType::F32) : builder.scalar(DType::F32, 0);
  return where(inside, within, outside ? cast(outside, DType::F32) : builder.scalar(DType::F32, -INFINITY));
}

Value Attention::build_decomposed() const {
  const int64_t batch = q.dim(0), heads = q.dim(1), groups = k.dim(1);
  // The heads that share a key head are stacked as further queries, so K and V need no repeating.
  const int64_t rows = heads / groups * queries();
  const DType wide = q.dtype() == DType::F64 ? DType::F64 : DType::F32;
  Value scores = matmul(reshape(cast(q, wide), {batch, groups, rows, q.dim(3)}), swap_axes(cast(k, wide), 2, 3));
  scores = reshape(scores, {batch, heads, queries(), keys()});
  scores = softcap != 0 ? emit(ops::tanh, {scores * (scale / softcap)}) * softcap : scores * scale;
  if (keep) scores = where(keep, scores, scalar_like(scores, 0));
  if (const Value mask = build_mask()) scores = scores + cast(mask, wide);
  if (sink) scores = concat({scores, broadcast(cast(sink, wide), {batch, heads, queries(), 1})}, 3);
  Value weights = slice(softmax(scores, 3), 3, 0, keys());
  if (zero_dead_rows) weights = where(emit(ops::isnan, {weights}), scalar_like(weights, 0), weights);
  const Value result = matmul(reshape(weights, {batch, groups, rows, keys()}), cast(v, wide));
  return cast(reshape(result, {batch, heads, queries(), v.dim(3)}), q.dtype());
}

}  // namespace tessel
