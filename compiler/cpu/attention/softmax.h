#pragma once

#include "compiler/ops/build.h"

namespace tessel::cpu {

/// What a block of queries has gathered from the keys so far, in f32: for each query the largest score, the sum of the
/// weights, and the weighted sum of the values. The weights are relative to that score.
struct RunningSoftmax {
  Value max, sum, values;

  static RunningSoftmax of(const Values& three) { return {three[0], three[1], three[2]}; }
  Values all() const { return {max, sum, values}; }
};

/// The operands and attributes of an `attend_block`.
struct AttendBlock {
  Value q, k, v;
  RunningSoftmax state;
  Value visible{}, bias{}, keep{};
  Value next_k{}, next_v{};  // only fetched into the cache
  double softcap = 0;
  bool transposed = false;  // queries run along the last axis of all tiles but `k` and `v`
  bool base_two = false;    // `q` has a factor of log2(e)

  static AttendBlock of(const Op& op);
  RunningSoftmax build() const;
};

/// `exp(score - max)`, where a row that has seen only -inf has weights of 0 rather than NaN.
Value softmax_weight(Value score, Value max, bool base_two);

}  // namespace tessel::cpu
