// The attention ops that ONNX Runtime's optimiser and model builder write.

#include "frontend/ops/converters.h"
#include "frontend/ops/heads.h"
#include "frontend/ops/quantization.h"

namespace tessel::frontend {
namespace {

double scale_of(Node& n, Value q) { return n.real("scale", 0) != 0 ? n.real("scale") : 1 / std::sqrt(q.dim(3)); }

/// Which keys count, from any of the forms that a `mask_index` or `key_padding_mask` takes.
Value kept_keys(Value mask, const Attention& attention) {
  const int64_t batch = attention.q.dim(0), keys = attention.keys();
  // In the long form, the lengths are followed by offsets that only ONNX Runtime's kernels for packed batches read.
  if (mask.shape() == Shape{batch} || mask.shape() == Shape{3 * batch + 2})
    return keys_before(slice(mask, 0, 0, batch), keys);
  if (mask.rank() == 1) {
    require(mask.dim(0) == 2 * batch,
            "a mask with one axis must have {}, {} or {} entries for a batch of {}, but is {}", batch, 2 * batch,
            3 * batch + 2, batch, mask.type());
    const Values bounds = split(mask, 0, {batch, batch});  // ends, then starts
    return emit(ops::and_, {keys_before(bounds[0], keys), emit(ops::not_, {keys_before(bounds[1], keys)})});
  }
  if (mask.rank() == 4) mask = slice(slice(mask, 2, keys - attention.queries(), attention.queries()), 3, 0, keys);
  require(mask.rank() >= 2 && mask.rank() <= 4, "a mask of {} is not supported", mask.type());
  return apply(ops::greater, regroup(mask, 1, 1, Shape(4 - mask.rank(), 1)), 0);
}

/// The part that Attention and MultiHeadAttention share. `past` keys precede the queries.
Attention masked(Node& n, Attention attention, int64_t past, Value mask, Value bias) {
  attention.scale = scale_of(n, attention.q);
  attention.bias = bias;
  if (mask && mask.shape() != Shape{attention.q.dim(0), 1}) {
    const double fill = n.real("mask_filter_value", -10000);
    attention.bias = plus(additive_mask(kept_keys(mask, attention), attention.q, fill), bias);
  }
  if (n.flag("unidirectional") && attention.queries() > 1) attention.band_high = past;
  return attention;
}

/// `packed` holds Q, K and V side by side, and `past` is `[2,B,H,T,D]`.
Values packed_attention(Node& n, Value packed, Value mask, Value past, Value bias) {
  require(!n.flag("do_rotary") && !n.flag("past_present_share_buffer"),
          "do_rotary and past_present_share_buffer are not supported");
  const int64_t heads = n.count("num_heads");
  const Values qkv = split(packed, -1, n.ints("qkv_hidden_sizes", Ints(3, packed.dim(-1) / 3)));
  require(qkv.size() == 3, "qkv_hidden_sizes must have three entries");
  const auto with_past = [&](int64_t i) {
    return appended(past ? pick(past, 0, i) : past, split_heads(qkv[i + 1], heads));
  };
  const Attention parts =
      masked(n, {split_heads(qkv[0], heads), with_past(0), with_past(1)}, past ? past.dim(3) : 0, mask, bias);
  return {merge_heads(parts.build()), n.wants(1) ? stack({parts.k, parts.v}, 0) : Value()};
}

Values attention(Node& n) {
  const Value packed = plus(product(n.input(0), n.input(1)), n.optional(2));
  return packed_attention(n, packed, n.optional(3), n.optional(4), n.optional(5));
}

Values quantized_attention(Node& n) {
  const Value sums = product(centred(n.input(0), n.optional(6)), centred(n.input(1), n.optional(7)));
  const Value packed = cast(sums * f32(n.input(3) * n.input(4)), n.input(2).dtype()) + n.input(2);
  return packed_attention(n, packed, n.optional(5), n.optional(8), {});
}

/// Q, K and V, each as `[B,S,H*D]` or already as `[B,H,T,D]`.
Values unpacked_qkv(Node& n) {
  const auto part = [](Value packed, int64_t index) { return regroup(pick(packed, 3, index), 2, 4, {-1}); };
  const Value q = n.input(0);
  if (q.rank() == 5) return {part(q, 0), part(q, 1), part(q, 2)};
  if (n.input(1).rank() == 5) return {q, part(n.input(1), 0), part(n.input(1), 1)};
  return {q, n.input(1), n.input(2)};
}

Values multi_head_attention(Node& n) {
  require(!n.optional(8) && !n.optional(9), "past_sequence_length and cache_indirection are not supported");
  Values qkv = unpacked_qkv(n);
  const Value bias = n.optional(3);
  const int64_t width = qkv[0].dim(-1);
  for (int64_t i = 0; i < 3; ++i) {
    if (qkv[i].rank() == 4) continue;
    qkv[i] = split_heads(bias ? qkv[i] + slice(bias, 0, i * width, qkv[i].dim(-1)) : qkv[i], n.count("num_heads"));
  }
  Attention parts{qkv[0], appended(n.optional(6), qkv[1]), appended(n.optional(7), qkv[2])};
  parts = masked(n, parts, parts.keys() - qkv[1].dim(2), n.optional(4), n.optional(5));
  return {merge_heads(parts.build()), parts.k, parts.v, n.wants(3) ? scores_after(parts, ScoreStep::Mask) : Value()};
}

/// The rows of a rotary table for `ids`, which is `[B,S]`, or one number for the first position.
Value rows_at(Value cache, Value ids, int64_t length) {
  return gather(cache, ids.elements() == 1 ? fit(ids, {1, 1}) + unsqueeze(iota(ids, length), 0) : ids, 0);
}

Value rotary_embedding(Node& n) {
  require(!n.flag("is_packed_batching"), "is_packed_batching is not supported");
  Value x = n.input();
  const int64_t width =
      n.integer("rotary_embedding_dim", 0) > 0 ? n.count("rotary_embedding_dim") : 2 * n.input(2).dim(-1);
  if (x.rank() != 4) {
    x = split_heads(x, n.integer("num_heads", 0) > 0 ? n.count("num_heads") : x.dim(-1) / std::max<int64_t>(width, 1));
  }
  const auto rows = [&](Value cache) { return rows_at(slice(cache, 1, 0, width / 2), n.input(1), x.dim(2)); };
  const Value y = rotate(x, rows(n.input(2)), rows(n.input(3)), n.flag("interleaved"));
  return n.input().rank() == 4 ? y : merge_heads(y);
}

/// Q, K and V of GroupQueryAttention, as `[B,heads,S,D]`.
Values grouped_qkv(Node& n) {
  const int64_t heads = n.count("num_heads"), groups = n.count("kv_num_heads");
  Values qkv = n.optional(1) ? Values{split_heads(n.input(0), heads), split_heads(n.input(1), groups),
                                      split_heads(n.input(2), groups)}
                             : split(split_heads(n.input(0), heads + 2 * groups), 1, {heads, groups, groups});
  for (size_t i = 0; i < 2 && n.optional(14); ++i) {
    const double epsilon = n.real(i == 0 ? "q_norm_epsilon" : "k_norm_epsilon", n.real("qk_norm_epsilon", 1e-6));
    qkv[i] = emit(ops::rms_norm, {qkv[i], n.input(14 + i)}, {{attr::epsilon, epsilon}});
  }
  return qkv;
}

Values group_query_attention(Node& n) {
  require(n.text("k_quant_type", "NONE") == "NONE" && n.text("v_quant_type", "NONE") == "NONE" &&
              !n.flag("sliding_window_cache"),
          "quantised caches and sliding_window_cache are not supported");
  Values qkv = grouped_qkv(n);
  require(qkv[1].dim(2) == qkv[0].dim(2), "keys and queries of different lengths are not supported");
  const int64_t queries = qkv[0].dim(2), total = n.constant_integer(6), past = n.optional(3) ? n.input(3).dim(2) : 0;
  require(total >= queries, "total_sequence_length is {}, less than the {} new tokens", total, queries);

  // Where the new tokens go. It is the same for all and known now in a first prompt, or if the lengths are bound.
  const Value lengths = cast(fit(n.input(5), {-1}), DType::I64) + 1, chunk = n.optional(16);
  const Value start = chunk ? lengths - cast(chunk, DType::I64) : lengths - queries;
  const bool all_full = n.is_constant(start) && n.constant(start).ints() == Ints(start.elements(), total - queries);
  const bool is_static = (total == queries && !chunk) || all_full;

  if (n.flag("do_rotary")) {
    const Value first = is_static ? index_list(start, {total - queries}) : start;
    const Value ids = n.optional(9) ? n.input(9) : unsqueeze(first, 1) + unsqueeze(iota(first, queries), 0);
    const Value cos = rows_at(n.input(7), ids, queries), sin = rows_at(n.input(8), ids, queries);
    for (int i : {0, 1}) qkv[i] = rotate(qkv[i], cos, sin, n.flag("rotary_interleaved"));
  }

  const auto cached = [&](size_t input, Value update) {
    if (!is_static)
      return emit(ops::update_slice, {resize_axis(n.input(input), 2, std::max(past, total)), update, start},
                  {{attr::axis, 2}});
    return total == queries ? update : appended(slice(n.input(input), 2, 0, total - queries), update);
  };
  Attention attention{qkv[0], cached(3, qkv[1]), cached(4, qkv[2])};
  attention.scale = scale_of(n, attention.q);
  attention.softcap = n.real("softcap", 0);
  attention.band_high = is_static ? total - queries : 0;
  if (!is_static) attention.position = start;
  if (n.integer("local_window_size", -1) > 0)
    attention.band_low = *attention.band_high + 1 - n.count("local_window_size");
  if (n.optional(10)) attention.bias = resize_axis(n.input(10), 3, attention.keys());
  if (!n.flag("causal", true)) {
    attention.band_high.reset();
    attention.position = {};
    attention.bias =
        plus(additive_mask(keys_before(lengths, attention.keys()), attention.q, -INFINITY), attention.bias);
  }
  if (n.integer("smooth_softmax", 0) == 1) attention.sink = scalar_like(attention.q, 0);
  if (n.optional(11)) attention.sink = along(n.input(11), 1, 4);
  return {merge_heads(attention.build()), resize_axis(attention.k, 2, std::max(past, total)),
          resize_axis(attention.v, 2, std::max(past, total))};
}

}  // namespace

Converters ort_attention_converters() {
  return {
      {"com.microsoft.Attention", attention},
      {"com.microsoft.GroupQueryAttention", group_query_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.QAttention", quantized_attention},
      {"com.microsoft.RotaryEmbedding", rotary_embedding},
  };
}

}  // namespace tessel::frontend
