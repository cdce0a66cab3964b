#pragma once

// What the attention ops of ONNX and of ONNX Runtime share.

#include "compiler/ops/attention.h"

namespace tessel::frontend {

/// `[B,S,H*D]` to `[B,H,S,D]`.
Value split_heads(Value x, int64_t heads);
/// `[B,H,S,D]` to `[B,S,H*D]`.
Value merge_heads(Value x);
/// `past`, if there is one, followed by `current`.
Value appended(Value past, Value current);

/// 0 where `keep` holds and `fill` elsewhere, with the dtype of `like`.
Value additive_mask(Value keep, Value like, double fill);
/// Which of `keys` keys lie before `lengths`, one for each batch entry, as `[B,1,1,T]`.
Value keys_before(Value lengths, int64_t keys);
/// The scaled products of queries and keys, as `[B,H,S,T]` in f32 or better.
Value scaled_scores(const Attention& attention);

/// Numbered as ONNX's `qk_matmul_output_mode`.
enum class ScoreStep : int64_t { Scale, Softcap, Mask, Softmax };
/// The scores part of the way through, with the dtype of the queries.
Value scores_after(const Attention& attention, ScoreStep step);

/// Rotates the leading channels of `x`, which is `[B,H,S,D]`. The tables are `[B or 1,S,pairs]`.
Value rotate(Value x, Value cos, Value sin, bool interleaved);

}  // namespace tessel::frontend
