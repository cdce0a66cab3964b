#include "compiler/passes/attention/axes.h"

#include <algorithm>
#include <numeric>

#include "compiler/ir/text.h"
#include "compiler/ops/build.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

Shape with_matrix(Shape shape, int64_t rows, int64_t columns) {
  shape.resize(shape.size() - 2);
  shape.insert(shape.end(), {rows, columns});
  return shape;
}

Move swap_last_two(size_t rank) {
  Ints permutation = int_range(0, static_cast<int64_t>(rank));
  std::swap(permutation[rank - 2], permutation[rank - 1]);
  return {ops::transpose, permutation};
}

bool repeats(const Factor& factor) { return factor.stride == 0; }

}  // namespace

void refuse(const Op& op, std::string_view why) { throw NotAttention{fmt::format("{} {}", describe(op), why)}; }

AttentionAxes::AttentionAxes(const Path& path)
    : first_(*path.front().input().op()), second_(path.back()), view_(View::of(first_.result())) {
  for (const Op* product : {&first_, static_cast<const Op*>(second_.op)})
    if (!product->attrs.empty() || product->operand(0).elements() == 0 || product->operand(1).elements() == 0)
      refuse(*product, "is empty, or not a plain product");
  follow(path);
  find_queries(path);
  batch_ = find_batch(path);
}

void AttentionAxes::push(const Op& op, const Move& move) {
  std::optional<View> next = view_.then(move);
  if (!next || !next->axes()) refuse(op, "mixes the axes of the scores");
  view_ = std::move(*next);
  moves_.push_back(move);
}

void AttentionAxes::follow(const Path& path) {
  const Op* softmax = nullptr;
  Factors normalized;
  bool with_sink = false;  // from the concat that adds its column to the slice that drops it
  for (const Link& link : std::span(path).first(path.size() - 1)) {
    const Op& op = *link.op;
    if (op.is(ops::softmax)) {
      softmax = &op;
      normalized = view_.axes().value_or(std::vector<Factors>(view_.shape.size()))[op.attrs[attr::axis]];
    } else if (op.is(ops::concat, ops::slice)) {
      if (op.is(ops::concat) == with_sink) refuse(op, "adds or removes scores");
      if (with_sink && op.result().shape() != view_.shape) refuse(op, "does not remove exactly the sink's column");
      with_sink = !with_sink;
    } else if (with_sink && !op.is(ops::cast)) {
      refuse(op, "also acts on a column that was joined to the scores");
    } else if (is_movement(&op)) {
      push(op, Move::of(op));
    } else if (!with_sink && op.result().shape() != view_.shape) {
      push(op, {ops::broadcast, op.result().shape()});
    }
    places_.emplace_back(moves_.size(), view_.shape);
  }
  if (with_sink) refuse(*second_.op, "also reads a column that was joined to the scores");
  if (second_.operand == 1) push(*second_.op, swap_last_two(view_.shape.size()));
  push(*second_.op,
       {ops::broadcast, with_matrix(second_.op->result().shape(), view_.shape.end()[-2], view_.shape.back())});
  find_keys(*softmax, normalized);
}

void AttentionAxes::find_keys(const Op& softmax, const Factors& normalized) {
  std::vector<Factors> axes = view_.axes().value_or(std::vector<Factors>(1));
  if (axes.back() != normalized)
    refuse(softmax, fmt::format("does not normalise the axis that {} sums over", describe(*second_.op)));
  keys_ = view_.shape.back();
  const int64_t rows = first_.result().dim(-2), columns = first_.result().dim(-1);
  auto is_axis = [&](int64_t size, int64_t stride) {
    return keys_ == size && (size == 1 || normalized == Factors{{size, stride}});
  };
  if (!is_axis(columns, 1) && !is_axis(rows, columns))
    refuse(softmax, fmt::format("does not normalise a whole row or column of {}", describe(first_)));
  key_side_ = is_axis(columns, 1) ? 1 : 0;

  axes.pop_back();
  rows_ = View::from_axes({}, axes).factors;
  const int64_t key_stride = key_side_ == 1 ? 1 : columns;
  for (Factor& factor : rows_)
    if (factor.stride >= key_stride) factor.stride /= keys_;
  const std::optional<Factors> split = split_at_stride(rows_, key_side_ == 1 ? rows : columns);
  if (!split) refuse(*second_.op, "reads the scores with queries and batch entries mixed");
  rows_ = *split;
}

void AttentionAxes::find_queries(const Path& path) {
  const int64_t first_rows = first_.result().dim(key_side_ == 1 ? -2 : -1), second_rows = view_.shape.end()[-2];
  for (auto factor = rows_.rbegin(); factor != rows_.rend() && factor->stride < first_rows; ++factor)
    shared_ *= factor->size;
  shared_ = std::gcd(shared_, second_rows);
  if (shared_ == 1 && first_rows > 1 && second_rows > 1)
    refuse(*second_.op, "reads each query's scores in another batch entry");

  // Heads that share their keys may be stacked among the queries. A mask that repeats for them gives them away.
  // A bias for each head repeats for the queries instead, so the operand that leaves the most queries decides.
  int64_t most_queries = 0;
  for (size_t link = 0; link + 1 < path.size(); ++link) {
    if (!path[link].op->has(OpDef::kElementwise)) continue;
    for (Value operand : path[link].op->operands()) {
      if (operand == path[link].input() || operand.elements() == 1) continue;
      const Value moved = in_weight_order(link, operand);
      const auto axes = View::trace(reshape(moved, {moved.elements() / shared_ / keys_, shared_, keys_})).axes();
      if (!axes || (*axes)[1].size() != 2 || std::ranges::count_if((*axes)[1], repeats) != 1 ||
          (keys_ > 1 && std::ranges::all_of((*axes)[2], repeats)))
        continue;
      const bool inner = repeats((*axes)[1][1]);
      if ((*axes)[1][inner ? 0 : 1].size <= most_queries) continue;
      heads_inner_ = inner;
      folded_ = (*axes)[1][inner ? 1 : 0].size;
      most_queries = shared_ / folded_;
    }
  }
}

/// Any divisor would give the right result. The model's own batch keeps masks small and heads next to their product.
int64_t AttentionAxes::find_batch(const Path& path) const {
  const int64_t outer = total_size(rows_) / shared_;
  for (auto link = path.rbegin(); link != path.rend(); ++link)
    if (link->input().rank() >= 4) return std::gcd(outer, link->input().dim(0));
  const Value q = first_operand(1 - key_side_);
  const View view = View::trace_with_slices(reshape(q, {q.elements() / q.dim(-2) / q.dim(-1), q.dim(-2), q.dim(-1)}));
  if (view.source.rank() >= 4) return std::gcd(outer, view.source.dim(0));
  // Heads are what was cut from the projection's last axis.
  const auto axes = view.source.rank() > 0 ? view.axes() : std::nullopt;
  int64_t batch = outer;
  if (axes)
    for (const Factor& factor : split_at_stride(axes->front(), view.source.dim(-1)).value_or(Factors()))
      if (factor.stride < view.source.dim(-1)) batch /= std::gcd(batch, factor.size);
  return batch;
}

Value AttentionAxes::first_operand(size_t side) const {
  const Value rows = side == 0 ? first_.operand(0) : swap_axes(first_.operand(1), -1, -2);
  return broadcast(rows, with_matrix(first_.result().shape(), rows.dim(-2), rows.dim(-1)));
}

Value AttentionAxes::split_rows(Value x) const {
  const int64_t outer = total_size(rows_) / shared_, queries = shared_ / folded_, width = x.dim(-1);
  if (heads_inner_) x = swap_axes(reshape(x, {outer, queries, folded_, width}), 1, 2);
  return reshape(x, {batch_, outer / batch_ * folded_, queries, width});
}

Value AttentionAxes::queries() const {
  const Value q = first_operand(1 - key_side_);
  Factors rows = rows_;
  for (Factor& factor : rows) factor.stride *= q.dim(-1);
  return split_rows(View::from_axes(q, {rows, {{q.dim(-1), 1}}}).build());
}

Value AttentionAxes::keys() const {
  const Value k = first_operand(key_side_);
  const int64_t first_rows = first_.result().dim(key_side_ == 1 ? -2 : -1), outer = total_size(rows_) / shared_;
  Factors rows = rows_;
  for (Factor& factor : rows) factor.stride = factor.stride / first_rows * keys_ * k.dim(-1);
  View view = View::from_axes(k, {rows});
  view.shape = {outer, shared_};
  const auto axes = view.axes();
  if (!axes) refuse(*second_.op, "reads the scores with queries and batch entries mixed");
  const Value moved =
      View::from_axes(k, {axes->front(), {{folded_, 0}}, {{keys_, k.dim(-1)}}, {{k.dim(-1), 1}}}).build();
  return reshape(moved, {batch_, outer / batch_ * folded_, keys_, k.dim(-1)});
}

Value AttentionAxes::values() const {
  Value v = second_.operand == 0 ? second_.op->operand(1) : swap_axes(second_.op->operand(0), -1, -2);
  const int64_t width = v.dim(-1), outer = total_size(rows_) / shared_;
  const int64_t matrices = total_size(rows_) / view_.shape.end()[-2];
  v = reshape(broadcast(v, with_matrix(view_.shape, keys_, width)), {matrices, 1, keys_, width});
  v = broadcast(v, {matrices, outer / matrices * folded_, keys_, width});
  return reshape(v, {batch_, outer / batch_ * folded_, keys_, width});
}

Value AttentionAxes::in_weight_order(size_t link, Value operand) const {
  const auto& [done, shape] = places_[link];
  operand = broadcast(operand, shape);
  for (const Move& move : std::span(moves_).subspan(done)) operand = move.apply(operand);
  return operand;
}

Value AttentionAxes::beside(size_t link, Value operand) const {
  if (operand.elements() == 1) return reshape(operand, {1, 1, 1, 1});
  return without_repeats(split_rows(in_weight_order(link, operand)));
}

Value AttentionAxes::restore(Value result) const {
  const int64_t width = result.dim(-1);
  if (heads_inner_)
    result = swap_axes(reshape(result, {total_size(rows_) / shared_, folded_, shared_ / folded_, width}), 1, 2);
  result = reshape(result, with_matrix(view_.shape, view_.shape.end()[-2], width));
  return second_.operand == 0 ? result : swap_axes(result, -1, -2);
}

}  // namespace tessel
