#include "compiler/cpu/attention/task.h"

#include <cmath>
#include <numbers>

#include "compiler/cpu/tile_ops.h"

namespace tessel::cpu {
namespace {

Value both(Value a, Value b) { return a && b ? emit(ops::and_, {a, b}) : a ? a : b; }
Value real(Value x) { return cast(x, DType::F32); }

}  // namespace

AttentionTask::AttentionTask(const Attention& attention, const Blocking& blocking, bool keeps_band,
                             KernelBuilder& kernel)
    : attention_(attention),
      blocking_(blocking),
      keeps_band_(keeps_band),
      kernel_(kernel),
      rows_(kernel.split_box(attention.q.shape(), {1, blocking.heads, blocking.queries})),
      centre_(rows_.starts[2] ? rows_.starts[2] : kernel.index(0)) {
  if (const Value position = attention.position) {
    const Access each = Access::dense(position, {position.elements()}).broadcast({attention.q.dim(0)});
    const Value given = cast(reshape(kernel.load(each, {{rows_.starts[0]}, {1}}), {}), DType::I64);
    // Further out, every key is on the same side of the band, and sums could overflow.
    centre_ = centre_ + minimum(maximum(given, kernel.index(-4 * kMaxElements)), kernel.index(4 * kMaxElements));
  }
  const double scale = attention.softcap != 0 ? attention.scale / attention.softcap : attention.scale;
  const int64_t depth = attention.q.dim(3);
  const Value tile = load_rows(attention.q, {}, depth);
  const Shape shape = blocking.transposed ? Shape{depth, blocking.rows()} : Shape{blocking.rows(), depth};
  q_ = emit(ops::pack, {real(broadcast(tile, shape)) * (base_two() ? scale * std::numbers::log2e : scale)});
}

bool AttentionTask::base_two() const {
  return !attention_.bias && !attention_.outside && !attention_.sink && attention_.softcap == 0;
}

Value AttentionTask::load_rows(Value tensor, Value first, int64_t count) {
  Shape shape = attention_.q.shape();
  shape[3] = tensor.dim(3);
  Box box = rows_;
  box.starts.push_back(first);
  box.sizes.push_back(count);
  Value tile = kernel_.load(Access::of(tensor).broadcast(shape), box);
  if (tile.rank() == 0) return tile;
  box.sizes[3] = tile.dim(3);
  if (tile.elements() > tile.dim(3)) tile = broadcast(tile, box.sizes);
  return oriented(reshape(tile, {tile.elements() / tile.dim(3), tile.dim(3)}));
}

Value AttentionTask::load_keys(Value tensor, Value first, int64_t count) {
  const Value head = rows_.starts[1];
  const int64_t group = attention_.q.dim(1) / tensor.dim(1);
  const Box box{{rows_.starts[0], head ? head / group : head, first}, {1, 1, count, tensor.dim(3)}};
  return reshape(broadcast(kernel_.load(Access::of(tensor), box), box.sizes), {count, tensor.dim(3)});
}

KeyRange AttentionTask::band(int64_t first_query, int64_t last_query) {
  const Value zero = kernel_.index(0), keys = kernel_.index(attention_.keys());
  const auto key = [&](int64_t offset) { return minimum(maximum(centre_ + static_cast<double>(offset), zero), keys); };
  return {attention_.band_low ? key(first_query + *attention_.band_low) : zero,
          attention_.band_high ? key(last_query + *attention_.band_high + 1) : keys};
}

KeyRange AttentionTask::seen_by_any() { return band(0, blocking_.queries - 1); }
KeyRange AttentionTask::seen_by_all() { return band(blocking_.queries - 1, 0); }

RunningSoftmax AttentionTask::start(bool with_sink) {
  const auto filled = [&](int64_t width, double number) {
    return kernel_.filled(blocking_.transposed ? Shape{width, blocking_.rows()} : Shape{blocking_.rows(), width},
                          number);
  };
  RunningSoftmax state{filled(1, -INFINITY), filled(1, 0), filled(attention_.v.dim(3), 0)};
  if (with_sink && attention_.sink) {
    state.max = broadcast(real(load_rows(attention_.sink, {}, 1)), state.max.shape());
    state.sum = softmax_weight(state.max, state.max, false);
  }
  return state;
}

AttendBlock AttentionTask::block(const RunningSoftmax& state, Value first, int64_t count) {
  AttendBlock block{q_, load_keys(attention_.k, first, count), load_keys(attention_.v, first, count), state};
  const auto upcoming = [&](Value tensor) {
    const Access access = Access::of(tensor);
    const bool is_dense = Access{{}, {count, tensor.dim(3)}, {access.strides[2], access.strides[3]}}.is_dense();
    return is_dense ? load_keys(tensor, first + static_cast<double>(count), count) : Value();
  };
  block.next_k = upcoming(attention_.k);
  block.next_v = upcoming(attention_.v);
  if (attention_.bias) block.bias = emit(ops::pack, {real(load_rows(attention_.bias, first, count))});
  if (attention_.keep) block.keep = emit(ops::pack, {real(load_rows(attention_.keep, first, count))});
  block.softcap = attention_.softcap;
  block.transposed = blocking_.transposed;
  block.base_two = base_two();
  return block;
}

RunningSoftmax AttentionTask::attend(const RunningSoftmax& state, Value first, int64_t count) {
  return block(state, first, count).build();
}

/// `0, 1, ..., period - 1`, over and over. Masks compare these in f32, which has twice the lanes of i64.
Value AttentionTask::numbers(const Shape& shape, int64_t period) {
  Ints all = int_range(0, element_count(shape));
  for (int64_t& number : all) number %= period;
  const Shape held = blocking_.transposed ? Shape{shape[1], shape[0]} : shape;
  return Builder::of(q_).constant(Tensor::from_ints(DType::F32, held, all));
}

RunningSoftmax AttentionTask::attend_masked(const RunningSoftmax& state, KeyRange range, int64_t count, KeyRange done) {
  // A block that would reach beyond the range starts earlier instead.
  const Value first = maximum(minimum(range.first, range.end - static_cast<double>(count)), kernel_.index(0));
  AttendBlock masked = block(state, first, count);
  const Value key = numbers({1, count}, count), query = numbers({blocking_.rows(), 1}, blocking_.queries);
  const auto within = [&](KeyRange keys) {
    return both(emit(ops::greater_equal, {key, real(keys.first - first)}),
                emit(ops::less, {key, real(keys.end - first)}));
  };
  const Value wanted = done.first ? both(within(range), emit(ops::not_, {within(done)})) : within(range);
  masked.visible = real(wanted);

  Value inside;
  const auto edge = [&](int64_t offset) { return query + real(centre_ - first + static_cast<double>(offset)); };
  if (attention_.band_low) inside = emit(ops::greater_equal, {key, edge(*attention_.band_low)});
  if (attention_.band_high) inside = both(inside, emit(ops::less_equal, {key, edge(*attention_.band_high)}));
  if (inside && attention_.outside) {
    const Value outside = emit(ops::pack, {real(load_rows(attention_.outside, first, count))});
    masked.bias = where(inside, masked.bias ? masked.bias : scalar_like(outside, 0), outside);
    if (keeps_band_) masked.keep = inside;
  } else {
    masked.visible = both(masked.visible, inside);
  }
  return masked.build();
}

}  // namespace tessel::cpu
