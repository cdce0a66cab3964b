// Indexing and selection, in terms of the two gathers and the `argmax` that TTNN has.

#include <cmath>

#include "compiler/ir/constants.h"
#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/exactness.h"
#include "compiler/tenstorrent/lower/steps.h"

namespace tessel {
namespace {

/// Formulas that compare every index with every position, or search once for each result, stop paying beyond these.
constexpr int64_t kMaxComparisons = int64_t{1} << 24;
constexpr int64_t kMaxSearches = 16;

int64_t count_of(const Shape& shape, int64_t first, int64_t last) {
  return element_count(std::span(shape).subspan(first, last - first));
}

/// `0, 1, ..., size - 1` along one axis of a tensor of that rank.
Value positions(Value near, int64_t size, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = size;
  return reshape(iota(near, size), shape);
}

Value from_the_start(Value indices, Value sizes) {
  return emit(ops::checked_index, {cast(indices, DType::I64), sizes});
}

/// The rows of `x` that tuples of indices name, with the `batch` leading axes and the indexed ones merged.
Value row_numbers(Value x, Value tuples, int64_t batch) {
  const Shape sizes(x.shape().begin() + batch, x.shape().begin() + batch + tuples.dim(-1));
  const int64_t batches = count_of(x.shape(), 0, batch), count = tuples.elements() / tuples.dim(-1);
  tuples = reshape(tuples, {batches, count / batches, tuples.dim(-1)});
  Value rows = reduce(ops::reduce_sum,
                      from_the_start(tuples, index_list(x, sizes)) * index_list(x, row_major_strides(sizes)), {2});
  if (batches > 1) rows = rows + positions(x, batches, 0, 3) * static_cast<double>(element_count(sizes));
  return reshape(rows, {count});
}

Value as_rows(Value x, int64_t axes) {
  return reshape(x, {count_of(x.shape(), 0, axes), count_of(x.shape(), axes, x.rank())});
}

Value gather_nd_by_rows(Op& op) {
  const Value x = op.operand(0), tuples = op.operand(1);
  const int64_t batch = op.attrs[attr::batch_dims];
  if (x.elements() == 0 || tuples.elements() == 0) return {};
  return reshape(gather(as_rows(x, batch + tuples.dim(-1)), row_numbers(x, tuples, batch), 0), op.result().shape());
}

/// For each of `size` positions along an axis, where its new value is in the old values followed by the updates.
/// Absent if that costs too much.
Value scatter_sources(Value indices, int64_t axis, int64_t size) {
  const int64_t rank = indices.rank(), updates = indices.dim(axis);
  Shape shape = indices.shape();
  shape[axis] = size;
  const Value old = positions(indices, size, axis, rank);
  const Value fresh = positions(indices, updates, axis, rank) + static_cast<double>(size);
  if (ConstantFinder constants; const Weight known = constants.find(indices)) {
    const std::vector operands{constants.find(broadcast(old, shape)), known,
                               constants.find(broadcast(fresh, indices.shape()))};
    return Builder::of(indices).constant(computed_weight({ops::scatter_elements, {{attr::axis, axis}}}, operands));
  }
  if (indices.elements() * size > kMaxComparisons) return {};
  const auto lined_up = [&](Value x, int64_t at) {
    Shape split = x.shape();
    split.push_back(1);
    std::rotate(split.begin() + at, split.end() - 1, split.end());
    return reshape(x, split);
  };
  const Value target = lined_up(old, axis);
  const Value index = lined_up(from_the_start(indices, scalar_like(old, size)), axis + 1);
  return reshape(
      reduce(ops::reduce_max, where(emit(ops::equal, {index, target}), lined_up(fresh, axis + 1), target), {axis}),
      shape);
}

Value scatter_nd_by_gather(Op& op) {
  const Value x = op.operand(0), tuples = op.operand(1);
  if (op.attrs.has(attr::reduction) || x.elements() == 0 || tuples.elements() == 0) return {};
  const Value old = as_rows(x, tuples.dim(-1)), fresh = as_rows(op.operand(2), tuples.rank() - 1);
  const Value sources = scatter_sources(row_numbers(x, tuples, 0), 0, old.dim(0));
  return sources ? reshape(gather(concat({old, fresh}, 0), sources, 0), x.shape()) : Value();
}

Value scatter_elements_by_gather(Op& op) {
  const Value x = op.operand(0);
  const int64_t axis = op.attrs[attr::axis];
  if (op.attrs.has(attr::reduction) || op.operand(1).elements() == 0) return {};
  const Value sources = scatter_sources(op.operand(1), axis, x.dim(axis));
  if (!sources || sources.shape() != x.shape()) return {};
  return emit(ops::gather_elements, {concat({x, op.operand(2)}, axis), sources}, {{attr::axis, axis}});
}

Value update_slice_by_gather(Op& op) {
  const Value x = op.operand(0), update = op.operand(1);
  const int64_t axis = op.attrs[attr::axis];
  const Value start = cast(op.operand(2), DType::I64), old = positions(x, x.dim(axis), axis, x.rank());
  Shape starts(x.rank(), 1);
  starts[0] = start.elements();
  const Value offset = old - reshape(start, starts);
  const Value inside = emit(ops::and_, {emit(ops::greater_equal, {offset, scalar_like(old, 0)}),
                                        emit(ops::less, {offset, scalar_like(old, update.dim(axis))})});
  if (update.dim(axis) == 1) return where(inside, cast(update, x.dtype()), x);
  const Value both = concat({x, update}, axis), sources = where(inside, offset + static_cast<double>(x.dim(axis)), old);
  if (start.elements() == 1) return gather(both, reshape(sources, {x.dim(axis)}), axis);
  return emit(ops::gather_elements, {both, broadcast(sources, x.shape())}, {{attr::axis, axis}});
}

Value backward_slice_by_gather(Op& op) {
  const int64_t step = op.attrs[attr::step];
  if (step > 0) return {};
  Ints indices = int_range(0, op.attrs[attr::size]);
  for (int64_t& index : indices) index = op.attrs[attr::start] + index * step;
  return gather(op.operand(0), index_list(op.operand(0), indices), op.attrs[attr::axis]);
}

Value gather_elements_of_rank_2(Op& op) {
  if (op.result().rank() != 1) return {};
  const auto row = [](Value x) { return reshape(x, {1, x.elements()}); };
  return reshape(emit(ops::gather_elements, {row(op.operand(0)), row(op.operand(1))}, {{attr::axis, 1}}),
                 op.result().shape());
}

/// The first largest element along the last axis is the only search that TTNN does on many cores.
Value search_last_axis(Op& op) {
  Value x = op.operand(0);
  const int64_t axis = op.attrs[attr::axis], last = x.rank() - 1, size = x.dim(axis);
  const bool backward = op.attrs[attr::last];
  if (op.is(ops::argmax) && axis == last && !backward) return {};
  x = swap_axes(x, axis, last);
  if (op.is(ops::argmin)) x = -(is_float(x.dtype()) ? x : cast(x, DType::I64));
  if (backward) x = slice(x, last, size - 1, size, -1);
  const Value index = emit(ops::argmax, {x}, {{attr::axis, last}});
  return swap_axes(backward ? static_cast<double>(size - 1) - index : index, axis, last);
}

Value topk_by_searches(Op& op) {
  const Value x = op.operand(0);
  const int64_t axis = op.attrs[attr::axis], k = op.attrs[attr::k];
  if (k == 0 || k > kMaxSearches || !is_float(x.dtype())) return {};
  // Taken elements become -inf, so the others must be above it.
  Value left = cast(op.attrs[attr::largest] ? x : -x, DType::F32);
  left = maximum(left, scalar_like(left, -std::numeric_limits<float>::max()));
  Values found;
  while (std::ssize(found) < k) {
    found.push_back(emit(ops::argmax, {left}, {{attr::axis, axis}}));
    const Value taken = emit(ops::equal, {positions(x, x.dim(axis), axis, x.rank()), found.back()});
    left = where(taken, scalar_like(left, -INFINITY), left);
  }
  const Value indices = concat(found, axis);
  op.result(1).replace_uses_with(indices);
  return emit(ops::gather_elements, {x, indices}, {{attr::axis, axis}});
}

/// `embedding` copies whole rows, but only of bf16; `gather_elements` needs an index for every element.
Value device_gather(const Op& op, bool bf16, bool known_in_range) {
  const Value x = op.operand(0);
  Value indices = op.operand(1);
  const int64_t axis = op.attrs[attr::axis], size = x.dim(axis), count = indices.elements();
  const int64_t outer = count_of(x.shape(), 0, axis), inner = count_of(x.shape(), axis + 1, x.rank());
  // Once they are known to be in range, the device can repeat them.
  if ((inner == 1 ? outer > 1 : !bf16) && !known_in_range)
    indices = from_the_start(indices, Builder::of(x).scalar(DType::I64, size));
  if (inner == 1)
    return emit(ops::gather_elements,
                {reshape(x, {outer, size}), broadcast(reshape(indices, {1, count}), {outer, count})},
                {{attr::axis, 1}});
  if (!bf16)
    return emit(ops::gather_elements,
                {reshape(x, {outer, size, inner}), broadcast(reshape(indices, {1, count, 1}), {outer, count, inner})},
                {{attr::axis, 1}});
  if (outer > 1) {
    const Value first_rows = positions(x, outer, 0, 2) * static_cast<double>(size);
    indices = from_the_start(reshape(indices, {1, count}), scalar_like(first_rows, size)) + first_rows;
  }
  const int64_t length = indices.rank() > 0 ? indices.dim(-1) : 1;
  return emit(ops::embedding, {reshape(indices, {indices.elements() / length, length}), as_rows(x, axis + 1)});
}

}  // namespace

void select_embeddings(Function& function, const Precision& precision) {
  const Ranges ranges(function.body());
  const Exactness exactness = find_exactness(function.body(), ranges, precision);
  // Replacing a result would hide it from the analyses, so each gather is judged before the first is replaced.
  std::vector<std::tuple<Op*, bool, bool>> gathers;
  for (Op* op : function.body().ops())
    if (op->is(ops::gather) && why_no_device_form(*op).empty() && !exactness.on_host.contains(op))
      gathers.emplace_back(op, is_float(op->result().dtype()) && !exactness.floats.contains(op->result()),
                           ranges.indexes(op->operand(1), op->operand(0).dim(op->attrs[attr::axis])));
  for (const auto& [op, bf16, known_in_range] : gathers) {
    const Builder builder(*op);
    op->result().replace_uses_with(reshape(device_gather(*op, bf16, known_in_range), op->result().shape()));
  }
}

Rules gather_rules() {
  return {
      {"gather-nd-by-rows", ops::gather_nd, gather_nd_by_rows},
      {"scatter-nd-by-gather", ops::scatter_nd, scatter_nd_by_gather},
      {"scatter-elements-by-gather", ops::scatter_elements, scatter_elements_by_gather},
      {"update-slice-by-gather", ops::update_slice, update_slice_by_gather},
      {"backward-slice-by-gather", ops::slice, backward_slice_by_gather},
      {"gather-elements-of-rank-2", ops::gather_elements, gather_elements_of_rank_2},
      {"search-last-axis", ops::argmax, search_last_axis},
      {"search-last-axis", ops::argmin, search_last_axis},
      {"topk-by-searches", ops::topk, topk_by_searches},
  };
}

}  // namespace tessel
