#include "frontend/ops/heads.h"

#include "frontend/ops/formulas.h"
#include "runtime/core/error.h"

namespace tessel::frontend {

Value split_heads(Value x, int64_t heads) {
  require_rank(x, 3);
  return swap_axes(regroup(x, 2, 3, {heads, -1}), 1, 2);
}

Value merge_heads(Value x) { return regroup(swap_axes(x, 1, 2), 2, 4, {-1}); }

Value appended(Value past, Value current) { return past && past.elements() > 0 ? concat({past, current}, 2) : current; }

Value additive_mask(Value keep, Value like, double fill) {
  return where(keep, scalar_like(like, 0), scalar_like(like, fill));
}

Value keys_before(Value lengths, int64_t keys) {
  return emit(ops::less, {along(iota(lengths, keys), 3, 4), along(cast(lengths, DType::I64), 0, 4)});
}

Value scaled_scores(const Attention& attention) {
  const Value k = repeat_each(attention.k, 1, attention.q.dim(1) / std::max<int64_t>(attention.k.dim(1), 1));
  return matmul(widened(attention.q), swap_axes(widened(k), 2, 3)) * attention.scale;
}

Value scores_after(const Attention& attention, ScoreStep step) {
  Value scores = scaled_scores(attention);
  if (step >= ScoreStep::Softcap && attention.softcap != 0)
    scores = emit(ops::tanh, {scores / attention.softcap}) * attention.softcap;
  if (step >= ScoreStep::Mask) scores = plus(scores, attention.build_mask());
  if (step >= ScoreStep::Softmax) {
    const Value weights = softmax(scores, 3);
    scores = where(emit(ops::isnan, {weights}), scalar_like(weights, 0), weights);
  }
  return cast(scores, attention.q.dtype());
}

Value rotate(Value x, Value cos, Value sin, bool interleaved) {
  const int64_t width = 2 * cos.dim(-1);
  const Values parts = split(x, 3, {width, x.dim(3) - width});
  cos = unsqueeze(cos, 1);
  sin = unsqueeze(sin, 1);
  Value rotated;
  if (interleaved) {
    const Value a = slice(parts[0], 3, 0, width / 2, 2), b = slice(parts[0], 3, 1, width / 2, 2);
    rotated = regroup(stack({a * cos - b * sin, a * sin + b * cos}, 4), 3, 5, {-1});
  } else {
    rotated = emit(ops::rotary, {parts[0], concat({cos, cos}, 3), concat({sin, sin}, 3)});
  }
  return width == x.dim(3) ? rotated : concat({rotated, parts[1]}, 3);
}

}  // namespace tessel::frontend
