// ONNX's own attention ops.

#include "frontend/ops/converters.h"
#include "frontend/ops/heads.h"

namespace tessel::frontend {
namespace {

double scale_of(Node& n, Value q) { return n.real("scale", 1 / std::sqrt(q.dim(-1))); }

void add_masks(Node& n, Attention& attention) {
  const Value lengths = n.optional(6);
  if (Value mask = n.optional(3)) {
    if (mask.dtype() == DType::Bool) mask = additive_mask(mask, attention.q, -INFINITY);
    const bool broadcasts = mask.rank() == 0 || (mask.dim(-1) == 1 && n.opset() < 24);
    mask = cast(mask, attention.q.dtype());
    attention.bias = broadcasts ? mask : pad(mask, -1, 0, attention.keys() - mask.dim(-1), -INFINITY);
  }
  if (lengths && !n.flag("is_causal")) {
    attention.bias =
        plus(additive_mask(keys_before(lengths, attention.keys()), attention.q, -INFINITY), attention.bias);
  }

  const int64_t past = n.optional(4) ? n.input(4).dim(2) : 0;
  const auto window = [&](std::string_view name) { return std::min(n.integer(name, -1), kMaxElements); };
  if (window("left_window_size") >= 0) attention.band_low = past - window("left_window_size");
  if (window("right_window_size") >= 0) attention.band_high = past + window("right_window_size");
  if (n.flag("is_causal")) attention.band_high = past;
  if (lengths && attention.banded()) attention.position = lengths - attention.queries();
  attention.zero_dead_rows =
      attention.bias || lengths || (attention.band_low && past + attention.queries() > attention.keys());
}

Values attention(Node& n) {
  const auto heads = [&](size_t input, std::string_view count) {
    return n.input(input).rank() == 4 ? n.input(input) : split_heads(n.input(input), n.count(count));
  };
  Attention attention{heads(0, "q_num_heads"), appended(n.optional(4), heads(1, "kv_num_heads")),
                      appended(n.optional(5), heads(2, "kv_num_heads"))};
  attention.scale = scale_of(n, attention.q);
  attention.softcap = std::max(n.real("softcap", 0), 0.0);
  add_masks(n, attention);
  const Value y = attention.build();
  return {n.input().rank() == 4 ? y : merge_heads(y), attention.k, attention.v,
          n.wants(3) ? scores_after(attention, ScoreStep{n.integer("qk_matmul_output_mode", 0)}) : Value()};
}

Value flex_attention(Node& n) {
  const Attention attention{.q = n.input(0), .k = n.input(1), .v = n.input(2), .scale = scale_of(n, n.input(0))};
  if (!n.has("score_mod") && !n.has("prob_mod")) return attention.build();
  const auto modified = [&](std::string_view graph, Value x) {
    const Values results = n.has(graph) ? n.run(graph, x).tensors() : Values{x};
    require(results.size() == 1, "its {} must have one output", graph);
    return results.front();
  };
  Value scores = scaled_scores(attention);
  scores = cast(scores, n.dtype("softmax_precision", scores.dtype()));
  const Value weights = modified("prob_mod", softmax(modified("score_mod", scores), 3));
  const Value v = repeat_each(attention.v, 1, weights.dim(1) / std::max<int64_t>(attention.v.dim(1), 1));
  return cast(matmul(weights, cast(v, weights.dtype())), attention.q.dtype());
}

Value rotary_embedding(Node& n) {
  const Value x = n.input().rank() == 4 ? n.input() : split_heads(n.input(), n.count("num_heads"));
  const int64_t width = n.integer("rotary_embedding_dim", 0);
  const auto rows = [&](Value cache) {
    return slice(n.optional(3) ? gather(cache, n.input(3), 0) : cache, -1, 0, (width == 0 ? x.dim(3) : width) / 2);
  };
  const Value y = rotate(x, rows(n.input(1)), rows(n.input(2)), n.flag("interleaved"));
  return n.input().rank() == 4 ? y : merge_heads(y);
}

}  // namespace

Converters attention_converters() {
  return {
      {"Attention", attention},
      {"RotaryEmbedding", rotary_embedding},
      {"ai.onnx.preview.FlexAttention", flex_attention},
  };
}

}  // namespace tessel::frontend
