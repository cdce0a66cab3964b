// The loops of FlashAttention-2: which keys a block of queries visits, and in which order.

#include <algorithm>
#include <cmath>

#include "compiler/cpu/attention/task.h"
#include "compiler/cpu/steps.h"
#include "compiler/ir/constants.h"
#include "compiler/passes/attention/attention.h"
#include "compiler/passes/attention/diagonals.h"

namespace tessel::cpu {
namespace {

/// Products of queries and keys are taken to be smaller, so a bias of -kAbsorbing hides its key if the row has another.
constexpr double kLargestProduct = 1e29;
/// A score this far below its row's maximum has a weight of 0 in f32.
constexpr double kVanishes = 104;
/// Keys are numbered in f32.
constexpr int64_t kMostKeys = 1 << 24;

bool can_tile(const Attention& a, const Op& op) {
  const auto suits = [](Value x) { return !x || suits_kernels(x.type()); };
  const auto is_near = [](std::optional<int64_t> edge) {
    return !edge || (*edge >= -kMaxElements && *edge <= kMaxElements);
  };
  return std::ranges::all_of(op.operands(), suits) && is_kernel_float(op.result().type()) && a.keys() <= kMostKeys &&
         is_near(a.band_low) && is_near(a.band_high);
}

Value ceiling(Value count, int64_t step) { return (count + static_cast<double>(step - 1)) / static_cast<double>(step); }

/// 1 if any element of a bool tile is false, and else 0.
Value unless_all(Value truths) {
  const Value doubts = reshape(cast(emit(ops::not_, {truths}), DType::F32), {truths.elements()});
  return cast(reshape(reduce(ops::reduce_max, doubts, {0}), {}), DType::I64);
}

/// Whether `keep` is true in the band and false outside it, as when a model selects its fill with a causal mask.
bool keeps_just_the_band(const Attention& a) {
  if (!a.keep || !a.banded() || a.position) return false;
  const auto inside = [&](int64_t d) { return a.band_low.value_or(d) <= d && d <= a.band_high.value_or(d); };
  Diagonals diagonals({.queries = a.queries(), .keys = a.keys()});
  return diagonals.bounds(a.keep, inside) == Interval::point(1) &&
         diagonals.bounds(a.keep, std::not_fn(inside)) == Interval::point(0);
}

/// The largest squared length among keys, whose last two axes stay with size 1.
Value longest_key(Value k) {
  k = cast(k, DType::F32);
  return reduce(ops::reduce_max, reduce(ops::reduce_sum, k * k, {-1}), {-2});
}

class AttentionTiler {
 public:
  AttentionTiler(Op& op, const InstructionSet& set)
      : op_(op), a_(Attention::of(op)), blocking_(choose_blocking(a_, set)), keeps_band_(keeps_just_the_band(a_)) {
    if (!a_.banded()) a_.outside = {};
    if (keeps_band_) a_.keep = {};
  }

  Value build() {
    const Builder builder(op_);
    if (!is_one_block()) summarize_masks();
    const Value partial = blocking_.splits > 1 ? build_splits() : Value();

    // Heads that are joined next are written that way.
    const Op* user = op_.result().only_user();
    const bool joined = user && (user->is(ops::concat_heads) ||
                                 (user->is(ops::transpose) && user->attrs[attr::perm] == Ints{0, 2, 1, 3}));
    const Ints order = joined ? Ints{0, 2, 1, 3} : Ints{0, 1, 2, 3};
    return transpose(build_result(partial, order), order);
  }

 private:
  bool is_one_block() const { return a_.keys() <= 2 * blocking_.edge_keys; }

  /// What tells a task which keys it may skip. Layers that share a mask share these ops too.
  void summarize_masks() {
    if (a_.outside) most_outside_ = reduce(ops::reduce_max, cast(a_.outside, DType::F32), {3});
    // Under such a fill every task asks for it.
    if (a_.outside && !keeps_band_ && scalar_value(a_.outside).value_or(-kAbsorbing) > -kAbsorbing)
      longest_key_ = longest_key(a_.k);
    if (!a_.bias || a_.bias.shape() != Shape{a_.bias.dim(0), 1, 1, a_.keys()}) return;
    const Value bias = cast(a_.bias, DType::F32), key = cast(iota(bias, a_.keys()), DType::F32);
    const Value hidden = emit(ops::less_equal, {bias, scalar_like(bias, -kAbsorbing)});
    unpadded_ = {-reduce(ops::reduce_max, where(hidden, scalar_like(key, -a_.keys()), -key), {3}),
                 reduce(ops::reduce_max, where(hidden, scalar_like(key, 0), key + 1), {3})};
  }

  /// The keys that are in the band of some query and are no padding.
  KeyRange likely_keys(AttentionTask& task) const {
    KeyRange keys = task.seen_by_any();
    if (unpadded_.first) {
      const auto bound = [&](Value each) { return cast(reshape(task.load_rows(each, {}, 1), {}), DType::I64); };
      keys = {maximum(keys.first, bound(unpadded_.first)), minimum(keys.end, bound(unpadded_.end))};
    }
    return {keys.first, maximum(keys.end, keys.first)};
  }

  static RunningSoftmax repeat(Value count, const RunningSoftmax& state,
                               const std::function<RunningSoftmax(Value, const RunningSoftmax&)>& step) {
    return RunningSoftmax::of(Builder::of(count).loop(count, state.all(), [&](Value i, const Values& carried) {
      return step(i, RunningSoftmax::of(carried)).all();
    }));
  }

  RunningSoftmax attend_blocks(AttentionTask& task, const RunningSoftmax& state, Value first, Value count) const {
    return repeat(count, state, [&](Value i, const RunningSoftmax& so_far) {
      return task.attend(so_far, first + i * static_cast<double>(blocking_.keys), blocking_.keys);
    });
  }

  /// Large blocks with no mask in the middle of the band, then small masked ones on either side.
  RunningSoftmax attend_range(AttentionTask& task, RunningSoftmax state, KeyRange keys) const {
    const auto step = static_cast<double>(blocking_.edge_keys), large = static_cast<double>(blocking_.keys);
    const Value zero = scalar_like(keys.first, 0);
    const KeyRange middle = task.seen_by_all();
    const Value leading = ceiling(maximum(middle.first - keys.first, zero), blocking_.edge_keys);
    const Value first = keys.first + leading * step;
    const Value blocks = maximum(minimum(middle.end, keys.end) - first, zero) / large;
    state = attend_blocks(task, state, first, blocks);
    const Value edges = ceiling(keys.end - keys.first - blocks * large, blocking_.edge_keys);
    return repeat(edges, state, [&](Value i, const RunningSoftmax& so_far) {
      const Value start = keys.first + i * step + where(emit(ops::less, {i, leading}), zero, blocks * large);
      return task.attend_masked(so_far, {start, keys.end}, blocking_.edge_keys);
    });
  }

  RunningSoftmax attend_likely(AttentionTask& task, KernelBuilder& kernel) const {
    const RunningSoftmax start = task.start(true);
    const int64_t keys = a_.keys(), rest = keys % blocking_.keys;
    if (a_.banded() && is_one_block()) return task.attend_masked(start, {kernel.index(0), kernel.index(keys)}, keys);
    if (a_.banded() || unpadded_.first) return attend_range(task, start, likely_keys(task));
    const RunningSoftmax state = attend_blocks(task, start, kernel.index(0), kernel.index(keys / blocking_.keys));
    return rest == 0 ? state : task.attend(state, kernel.index(keys - rest), rest);
  }

  /// Keys that a finite number masks still count in a row that has found none much better.
  RunningSoftmax attend_unlikely(AttentionTask& task, KernelBuilder& kernel, const RunningSoftmax& state) const {
    if (!most_outside_ && !unpadded_.first) return state;
    const Value hidden = scalar_like(state.max, -kAbsorbing);
    const Value most = most_outside_ ? maximum(task.load_rows(most_outside_, {}, 1), hidden) : hidden;
    const auto visit = [&](Value needed, const RunningSoftmax& so_far) {
      const KeyRange done = likely_keys(task);
      const KeyRange all = a_.outside ? KeyRange{kernel.index(0), kernel.index(a_.keys())} : task.seen_by_any();
      const Value blocks = needed * ceiling(all.end - all.first, blocking_.edge_keys);
      return repeat(blocks, so_far, [&](Value i, const RunningSoftmax& running) {
        const Value start = all.first + i * static_cast<double>(blocking_.edge_keys);
        return task.attend_masked(running, {start, all.end}, blocking_.edge_keys, done);
      });
    };
    const Value doubt = unless_all(emit(ops::less, {most + kLargestProduct, state.max}));
    if (!a_.outside || scalar_value(a_.outside).value_or(0) <= -kAbsorbing) return visit(doubt, state);

    // A bound on the products settles it for most rows under a mask such as -10000.
    return repeat(doubt, state, [&](Value, const RunningSoftmax& so_far) {
      const Value best = keeps_band_ ? most : most + largest_product(task);
      return visit(unless_all(emit(ops::less, {best + kVanishes, so_far.max})), so_far);
    });
  }

  /// For each query: no product exceeds |q| |k|.
  Value largest_product(AttentionTask& task) const {
    const Value key =
        longest_key_ ? task.load_keys(longest_key_, {}, 1) : longest_key(task.load_keys(a_.k, {}, a_.keys()));
    const Value squares = reduce(ops::reduce_sum, task.q() * task.q(), {blocking_.transposed ? 0 : 1}) * key;
    return emit(ops::sqrt, {squares}) * (a_.softcap != 0 ? std::abs(a_.softcap) : 1);
  }

  /// `[B,H,S,splits,Dv+2]`: the values, maximum and sum from each part of the keys.
  Value build_splits() const {
    const int64_t width = a_.v.dim(3);
    const Shape shape{a_.q.dim(0), a_.q.dim(1), a_.queries(), blocking_.splits * (width + 2)};
    KernelBuilder kernel(op_, "attention", {DType::F32, shape});
    const Value split = kernel.split(blocking_.splits);
    AttentionTask task(a_, blocking_, keeps_band_, kernel);
    const KeyRange keys = likely_keys(task);
    const Value share = ceiling(keys.end - keys.first, blocking_.splits * blocking_.edge_keys) *
                        static_cast<double>(blocking_.edge_keys);
    const Value first = minimum(keys.first + split * share, keys.end);
    const RunningSoftmax state = attend_range(task, task.start(false), {first, minimum(first + share, keys.end)});
    for (Value start = split * static_cast<double>(width + 2); Value part : state.all()) {
      store(kernel, task, Access::dense({}, shape), start, part);
      start = start + static_cast<double>(part.dim(1));
    }
    return kernel.op().result();
  }

  RunningSoftmax merge_splits(AttentionTask& task, KernelBuilder& kernel, Value partial) const {
    const int64_t width = a_.v.dim(3);
    return repeat(kernel.index(blocking_.splits), task.start(true), [&](Value i, const RunningSoftmax& old) {
      const auto part = [&](double at, int64_t count) {
        return task.load_rows(partial, i * static_cast<double>(width + 2) + at, count);
      };
      const Value max = maximum(old.max, part(0, 1));
      const Value kept = softmax_weight(old.max, max, task.base_two()),
                  added = softmax_weight(part(0, 1), max, task.base_two());
      return RunningSoftmax{max, old.sum * kept + part(1, 1) * added, old.values * kept + part(2, width) * added};
    });
  }

  /// The result, with its axes in `order`.
  Value build_result(Value partial, const Ints& order) const {
    const Value result = op_.result();
    KernelBuilder kernel(op_, "attention", {result.dtype(), permuted(result.shape(), order)});
    AttentionTask task(a_, blocking_, keeps_band_, kernel);
    const RunningSoftmax state =
        attend_unlikely(task, kernel, partial ? merge_splits(task, kernel, partial) : attend_likely(task, kernel));
    Value values = state.values * (1 / state.sum);
    if (a_.zero_dead_rows)
      values = where(emit(ops::greater, {state.sum, scalar_like(values, 0)}), values, scalar_like(values, 0));
    const Access target{{}, result.shape(), permuted(row_major_strides(kernel.op().result().shape()), order)};
    store(kernel, task, target, {}, task.oriented(cast(values, result.dtype())));
    return kernel.op().result();
  }

  void store(KernelBuilder& kernel, const AttentionTask& task, const Access& target, Value column, Value rows) const {
    Values starts = task.row_starts();
    starts.push_back(column);
    const Value tile = reshape(rows, {1, blocking_.heads, blocking_.queries, rows.dim(1)});
    const int64_t rest = a_.queries() % blocking_.queries;
    if (rest == 0 || !starts[2]) return kernel.store(target, starts, tile);
    // The last two tasks overlap, and may round a row differently, so only the last stores the rows that they share.
    const Value overlaps = emit(ops::equal, {starts[2], kernel.index(a_.queries() - rest - blocking_.queries)});
    kernel.when(overlaps, [&] { kernel.store(target, starts, slice(tile, 2, 0, rest)); });
    kernel.when(emit(ops::not_, {overlaps}), [&] { kernel.store(target, starts, tile); });
  }

  Op& op_;
  Attention a_;
  const Blocking blocking_;
  const bool keeps_band_;  // stands for `keep`
  Value longest_key_;      // of each head
  Value most_outside_;     // of each row
  KeyRange unpadded_;      // of each batch entry, in f32
};

}  // namespace

void tile_attention(Function& function, const InstructionSet& set) {
  for (Op* op : function.all_ops())
    if (op->is(ops::sdpa) && can_tile(Attention::of(*op), *op))
      op->result().replace_uses_with(AttentionTiler(*op, set).build());
  rewrite(function, {});
}

}  // namespace tessel::cpu
