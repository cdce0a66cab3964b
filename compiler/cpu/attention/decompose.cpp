// One step of FlashAttention-2.

#include <cmath>
#include <numbers>
#include <numeric>

#include "compiler/cpu/attention/softmax.h"
#include "compiler/cpu/steps.h"
#include "compiler/cpu/tile_ops.h"

namespace tessel::cpu {
namespace {

/// `dot` takes its left operand an element at a time, so that is best widened beforehand.
Value widened(Value tile) { return tile.dtype() == DType::F32 ? tile : emit(ops::pack, {cast(tile, DType::F32)}); }

/// One of two equal parts of a tile's rows.
Value half_of(Value tile, int64_t which) {
  return tile ? slice(tile, 0, which * (tile.dim(0) / 2), ceil_div(tile.dim(0), 2)) : tile;
}

/// `[keys, n]` as `[keys / 4, 4, n]`, so that a walk over it reads four streams, from which memory delivers the most.
Value in_streams(Value tile) {
  const int64_t streams = std::gcd(tile.dim(0), 4);
  return swap_axes(reshape(tile, {streams, tile.dim(0) / streams, tile.dim(1)}), 0, 1);
}

/// One query uses each key once, so the keys are not worth transposing.
bool is_streamed(const AttendBlock& block) { return !block.transposed && block.q.dim(0) == 1; }

Value products_of(const AttendBlock& block) {
  if (block.transposed) return emit(ops::dot, {widened(block.k), block.q, block.next_k});
  if (is_streamed(block)) {
    const Value products = reduce(ops::reduce_sum, cast(in_streams(block.k), DType::F32) * block.q, {2});
    return reshape(swap_axes(products, 0, 1), {1, block.k.dim(0)});
  }
  const Value k = emit(ops::pack, {cast(swap_axes(block.k, 0, 1), DType::F32), block.next_k});
  return emit(ops::dot, {block.q, k, half_of(block.next_v, 0)});
}

Value weighted_values(const AttendBlock& block, Value weights) {
  if (block.transposed) return emit(ops::dot, {swap_axes(widened(block.v), 0, 1), weights, block.next_v});
  if (!is_streamed(block)) return emit(ops::dot, {weights, cast(block.v, DType::F32), half_of(block.next_v, 1)});
  return emit(ops::dot,
              {transpose(in_streams(swap_axes(weights, 0, 1)), {2, 0, 1}), cast(in_streams(block.v), DType::F32)});
}

Value scores_of(const AttendBlock& block) {
  Value scores = products_of(block);
  if (block.softcap != 0) scores = emit(ops::tanh, {scores}) * block.softcap;
  if (block.keep) scores = where(block.keep, scores, scalar_like(scores, 0));
  if (block.bias) scores = scores + block.bias;
  return block.visible ? where(block.visible, scores, scalar_like(scores, -INFINITY)) : scores;
}

Value decompose(Op& op) {
  const AttendBlock block = AttendBlock::of(op);
  const RunningSoftmax& old = block.state;
  const Ints key_axis{block.transposed ? 0 : 1};

  const Value scores = scores_of(block);
  // A NaN score spoils its row through its own weight, so the maximum need not look for it.
  const Value max = maximum(old.max, emit(ops::reduce_max, {scores}, {{attr::axes, key_axis}, {attr::skip_nan, 1}}));
  const Value correction = softmax_weight(old.max, max, block.base_two);
  const Value weights = softmax_weight(scores, max, block.base_two);
  const Value sum = old.sum * correction + reduce(ops::reduce_sum, weights, key_axis);

  op.result(1).replace_uses_with(sum);
  op.result(2).replace_uses_with(old.values * correction + weighted_values(block, weights));
  return max;
}

}  // namespace

AttendBlock AttendBlock::of(const Op& op) {
  const ops::AttendBlock& def = ops::attend_block;
  return {op.operand(def.q),          op.operand(def.k),
          op.operand(def.v),          {op.operand(def.max), op.operand(def.sum), op.operand(def.values)},
          op.operand(def.visible),    op.operand(def.bias),
          op.operand(def.keep),       op.operand(def.next_k),
          op.operand(def.next_v),     op.attrs[attr::softcap],
          op.attrs[attr::transposed], op.attrs[attr::base_two]};
}

RunningSoftmax AttendBlock::build() const {
  Attributes attrs{{attr::transposed, transposed}, {attr::base_two, base_two}};
  if (softcap != 0) attrs.set({attr::softcap, softcap});
  const Values operands{q, k, v, state.max, state.sum, state.values, visible, bias, keep, next_k, next_v};
  return RunningSoftmax::of(Builder::of(q).create({ops::attend_block, attrs}, operands).results());
}

Value softmax_weight(Value score, Value max, bool base_two) {
  const Value shift = where(emit(ops::equal, {max, scalar_like(max, -INFINITY)}), scalar_like(max, 0), max);
  // The factor comes last, as the lowest float, which masks add, would overflow.
  return emit(ops::exp2, {(score - shift) * (base_two ? 1 : std::numbers::log2e)});
}

void decompose_attention(Function& function) {
  rewrite(function, {{"decompose-attention", ops::attend_block, decompose}});
}

}  // namespace tessel::cpu
