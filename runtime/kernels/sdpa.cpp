#include "runtime/kernels/sdpa.h"

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/bf16_sums.h"
#include "runtime/kernels/card_rounding.h"
#include "runtime/kernels/formula.h"
#include "runtime/kernels/rows.h"
#include "runtime/kernels/strided.h"

namespace tessel {
namespace {

constexpr int64_t kQueryBlock = 128;
constexpr int64_t kKeyBlock = 512;
/// A score this far below its row's maximum has a weight of 0 in f32.
constexpr float kVanishes = 104;

struct Range {
  int64_t first, last;

  int64_t size() const { return last - first; }
  Range clamped_to(Range bounds) const {
    const int64_t start = std::clamp(first, bounds.first, bounds.last);
    return {start, std::clamp(last, start, bounds.last)};
  }
};

/// `count` elements of `x` from `first` on, as f32: in place if they are that already, and else in `buffer`.
const float* floats_of(const Tensor& x, int64_t first, int64_t count, std::vector<float>& buffer) {
  if (x.dtype() == DType::F32) return x.data<float>() + first;
  buffer.resize(count);
  convert(x.dtype(), x.data() + first * element_bytes(x.dtype()), DType::F32, buffer.data(), count);
  return buffer.data();
}

/// An operand that broadcasts to the scores.
class Mask {
 public:
  explicit Mask(const Tensor& values) : values_(values), strides_(broadcast_strides(values.shape(), 4)) {}
  explicit operator bool() const { return static_cast<bool>(values_); }
  bool varies_by_query() const { return strides_[2] != 0; }

  /// Valid until the next call.
  const float* read(int64_t batch, int64_t head, int64_t query, Range keys) {
    const int64_t row = batch * strides_[0] + head * strides_[1] + query * strides_[2];
    if (strides_[3] != 0) return floats_of(values_, row + keys.first, keys.size(), buffer_);
    const float value = *floats_of(values_, row, 1, buffer_);
    buffer_.assign(keys.size(), value);
    return buffer_.data();
  }

 private:
  Tensor values_;
  Ints strides_;
  std::vector<float> buffer_;
};

/// Attends one block of one head's queries at a time, with an online softmax. Each thread has its own.
class Attender {
 public:
  Attender(const Sdpa& op, const Ints& positions) : op_(op), positions_(positions) {}

  void attend(int64_t batch, int64_t head, Range queries, const Tensor& result) {
    start(batch, head, queries, result);
    const Range seen{band(queries.first).first, band(queries.last - 1).last};
    accumulate(queries, seen);
    if (outside_ && seen.size() < keys_) {
      const Range unsure = rows_that_may_see_outside();
      accumulate(unsure, {0, seen.first});
      accumulate(unsure, {std::max(seen.first, seen.last), keys_});
    }
    finish();
  }

 private:
  void start(int64_t batch, int64_t head, Range queries, const Tensor& result) {
    batch_ = batch;
    head_ = head;
    queries_ = queries;
    const int64_t heads = op_.q.dim(1), kv_heads = op_.k.dim(1);
    const int64_t first_query = (batch * heads + head) * op_.q.dim(2) + queries.first;
    first_key_ = (batch * kv_heads + head / (heads / kv_heads)) * keys_;
    q_ = floats_of(op_.q, first_query * depth_, queries.size() * depth_, q_buffer_);
    weighted_ = result.data<float>() + first_query * width_;
    std::fill_n(weighted_, queries.size() * width_, 0);
    for (int64_t row = 0; row < queries.size(); ++row) {
      max_[row] = sink_ ? *sink_.read(batch, head, queries.first + row, {0, 1}) : -INFINITY;
      sum_[row] = std::exp(max_[row] - shift_for(max_[row]));
    }
  }

  void finish() {
    for (int64_t row = 0; row < queries_.size(); ++row) {
      float* values = weighted_ + row * width_;
      if (keys_ == 0 || (op_.zero_dead_rows && !(sum_[row] > 0)))
        std::fill_n(values, width_, 0);
      else
        rows_.scale(values, op_.card ? as_factor(1 / nearest_bf16(sum_[row])) : 1 / sum_[row], values, width_);
    }
  }

  /// While a row has seen only -inf, subtracting its maximum would give NaN.
  static float shift_for(float max) { return max == -INFINITY ? 0 : max; }

  Range band(int64_t query) const {
    const __int128_t centre = __int128_t{positions_[batch_ % std::ssize(positions_)]} + query;
    const auto key = [&](__int128_t index) { return static_cast<int64_t>(std::clamp<__int128_t>(index, 0, keys_)); };
    return {op_.band_low ? key(centre + *op_.band_low) : 0, op_.band_high ? key(centre + *op_.band_high + 1) : keys_};
  }

  void accumulate(Range queries, Range all_keys) {
    if (queries.size() <= 0) return;
    const int64_t first_row = queries.first - queries_.first;
    for (int64_t key = all_keys.first; key < all_keys.last; key += kKeyBlock) {
      const Range keys{key, std::min(key + kKeyBlock, all_keys.last)};
      const int64_t count = keys.size();
      const float* k = floats_of(op_.k, (first_key_ + key) * depth_, count * depth_, kv_buffer_);
      score(q_ + first_row * depth_, queries.size(), k, count);
      for (int64_t i = 0; i < queries.size(); ++i) {
        float* scores = scores_.data<float>() + i * count;
        mask(scores, queries.first + i, keys);
        weigh(scores, count, first_row + i);
      }
      const float* v = floats_of(op_.v, (first_key_ + key) * width_, count * width_, kv_buffer_);
      add_values(queries.size(), v, count, weighted_ + first_row * width_);
    }
  }

  /// A card sums all of each product in its accumulator.
  void multiply_in_bf16(const float* a, const float* b, bool transposed, int64_t rows, int64_t depth, int64_t columns,
                        float* result) const {
    Bf16Sums{op_.card->fidelity, depth}.multiply(a, b, transposed, rows, depth, columns, result);
  }

  void score(const float* q, int64_t queries, const float* k, int64_t keys) {
    const float scale = op_.softcap != 0 ? op_.scale / op_.softcap : op_.scale;
    float* scores = scores_.data<float>();
    if (sums_in_bf16_) {
      multiply_in_bf16(q, k, true, queries, depth_, keys, scores);
      rows_.scale(scores, scale, scores, queries * keys);
    } else {
      dnnl_sgemm('N', 'T', queries, keys, depth_, scale, q, depth_, k, depth_, 0, scores, keys);
    }
  }

  void add_values(int64_t queries, const float* v, int64_t keys, float* weighted) {
    if (sums_in_bf16_) {
      std::vector<float> part(queries * width_);
      multiply_in_bf16(scores_.data<float>(), v, false, queries, keys, width_, part.data());
      add_(weighted, part.data(), nullptr, weighted, queries * width_);
    } else {
      dnnl_sgemm('N', 'N', queries, width_, keys, 1, scores_.data<float>(), keys, v, width_, 1, weighted, width_);
    }
  }

  void mask(float* scores, int64_t query, Range keys) {
    if (op_.softcap != 0) {
      tanh_(scores, nullptr, nullptr, scores, keys.size());
      rows_.scale(scores, op_.softcap, scores, keys.size());
    }
    static constexpr float kZeros[kKeyBlock] = {};
    if (keep_) where_(keep_.read(batch_, head_, query, keys), scores, kZeros, scores, keys.size());

    const Range inside = band(query).clamped_to(keys);
    const auto add = [&](Mask& addend, Range part) {
      float* at = scores + part.first - keys.first;
      if (part.size() > 0) add_(at, addend.read(batch_, head_, query, part), nullptr, at, part.size());
    };
    if (bias_) add(bias_, inside);
    for (const Range part : {Range{keys.first, inside.first}, Range{inside.last, keys.last}}) {
      if (outside_)
        add(outside_, part);
      else
        std::fill_n(scores + part.first - keys.first, part.size(), -INFINITY);
    }
  }

  /// Turns scores into weights, and brings what the row has gathered so far to the same scale.
  void weigh(float* scores, int64_t count, int64_t row) {
    const float max = std::max(max_[row], rows_.max(scores, count)), shift = shift_for(max);
    if (max != max_[row] && sum_[row] != 0) {
      const float correction = std::exp(max_[row] - shift);
      sum_[row] *= correction;
      rows_.scale(weighted_ + row * width_, correction, weighted_ + row * width_, width_);
    }
    const float sum = rows_.exp_and_sum(scores, shift, scores, count);
    sum_[row] += op_.card ? round_weights({scores, static_cast<size_t>(count)}) : sum;
    max_[row] = max;
  }

  /// What a card's matrix engine takes of a number that a kernel has stored.
  float as_factor(float x) const { return truncated(nearest_bf16(x), mantissa_bits_used(op_.card->fidelity, true)); }

  /// Returns their sum.
  float round_weights(std::span<float> weights) const {
    float sum = 0;
    for (float& weight : weights) {
      if (coarse_exp_ && weight > 0) {
        const float power = truncated(weight, 0);
        weight = power * (1 + std::log2(weight / power));
      }
      sum += nearest_bf16(weight);
      weight = as_factor(weight);
    }
    return sum;
  }

  /// No score exceeds |scale| |q| |k| + outside, so most rows are sure that the keys outside their band weigh nothing.
  Range rows_that_may_see_outside() {
    const float longest = longest_key();
    Range unsure{queries_.last, queries_.first};
    float outside = 0;
    for (int64_t row = 0; row < queries_.size(); ++row) {
      const int64_t query = queries_.first + row;
      if (row == 0 || outside_.varies_by_query())
        outside = rows_.max(outside_.read(batch_, head_, query, {0, keys_}), keys_);
      const float score = std::abs(op_.scale) * length(q_ + row * depth_) * longest;
      if (outside == -INFINITY || score + outside < max_[row] - kVanishes) continue;
      unsure = {std::min(unsure.first, query), query + 1};
    }
    return unsure;
  }

  float length(const float* vector) const { return std::sqrt(rows_.sum_of_squares(vector, 0, depth_)); }

  float longest_key() {
    if (measured_keys_ == first_key_) return longest_key_;
    measured_keys_ = first_key_;
    longest_key_ = 0;
    for (int64_t key = first_key_; key < first_key_ + keys_; ++key)
      longest_key_ = std::max(longest_key_, length(floats_of(op_.k, key * depth_, depth_, kv_buffer_)));
    return longest_key_;
  }

  const Sdpa& op_;
  const Ints& positions_;
  const int64_t keys_ = op_.k.dim(2), depth_ = op_.k.dim(3), width_ = op_.v.dim(3);
  const bool sums_in_bf16_ = op_.card && !op_.card->f32_accumulation;
  /// Two of a card's kernels take 2^x to be straight between whole numbers: prefill with bf16 sums, and decoding from a
  /// cache when the heads fit in half a tile.
  const bool coarse_exp_ = op_.q.dim(2) > 1 ? sums_in_bf16_ : op_.position&& op_.q.dim(1) <= kTile / 2;
  const RowKernels<float>& rows_ = row_kernels<float>();
  const Loop add_ = formula(ops::add).loop(DType::F32);
  const Loop tanh_ = formula(ops::tanh).loop(DType::F32);
  const Loop where_ = formula(ops::where).loop(DType::F32);
  Mask bias_{op_.bias}, outside_{op_.outside}, keep_{op_.keep}, sink_{op_.sink};
  const Tensor scores_{DType::F32, {std::min(kQueryBlock, op_.q.dim(2)), std::min(kKeyBlock, keys_)}};
  std::vector<float> q_buffer_, kv_buffer_;
  int64_t measured_keys_ = -1;
  float longest_key_ = 0;

  // The block in hand.
  int64_t batch_ = 0, head_ = 0, first_key_ = 0;
  Range queries_{};
  const float* q_ = nullptr;
  float* weighted_ = nullptr;  // each row's weighted sum of values, in the result
  std::array<float, kQueryBlock> max_{}, sum_{};
};

}  // namespace

void Sdpa::run(const Tensor& result) const {
  const Tensor attended = stand_in(result, DType::F32);
  const Ints positions = position ? position.ints() : Ints{0};
  const int64_t heads = q.dim(1), queries = q.dim(2), blocks = ceil_div(queries, kQueryBlock);
  const int64_t work = std::min(queries, kQueryBlock) * k.dim(2) * k.dim(3);
  parallel_for(q.dim(0) * heads * blocks, work, [&](int64_t first, int64_t last) {
    Attender attender(*this, positions);
    for (int64_t block = first; block < last; ++block) {
      const int64_t head = block / blocks, query = block % blocks * kQueryBlock;
      attender.attend(head / heads, head % heads, {query, std::min(query + kQueryBlock, queries)}, attended);
    }
  });
  convert(attended, result);
}

}  // namespace tessel
