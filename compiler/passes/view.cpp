#include "compiler/passes/view.h"

#include <algorithm>
#include <ranges>

#include "compiler/ops/build.h"

namespace tessel {
namespace {

/// Longer chains are shortened piece by piece.
constexpr size_t kMaxChain = 32;

Factors merged(const Factors& factors) {
  Factors result;
  for (const Factor& factor : factors) {
    if (factor.size == 1) continue;
    if (!result.empty() && result.back().stride == factor.size * factor.stride)
      result.back() = {result.back().size * factor.size, factor.stride};
    else
      result.push_back(factor);
  }
  return result;
}

Shape sizes(const Factors& factors) {
  Shape shape;
  for (const Factor& factor : factors) shape.push_back(factor.size);
  return shape;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

std::optional<View> sliced(const View& view, const Attributes& attrs) {
  auto axes = view.axes();
  const int64_t start = attrs[attr::start], size = attrs[attr::size], step = attrs[attr::step];
  if (!axes || size == 0 || step < 1) return std::nullopt;
  Factors& axis = (*axes)[attrs[attr::axis]];
  if (axis.empty()) return view;
  const int64_t inner = total_size(axis) / axis[0].size;
  if (start % inner != 0 || size % inner != 0 || (step > 1 && inner > 1)) return std::nullopt;
  const int64_t offset = view.offset + start / inner * axis[0].stride;
  axis[0] = {size / inner, axis[0].stride * step};
  View result = View::from_axes(view.source, *axes);
  result.offset = offset;
  return result;
}

View trace_back(Value value, bool slices, std::vector<Op*>& chain) {
  while ((is_movement(value.op()) || (slices && value.defined_by(ops::slice))) && value.elements() > 0 &&
         chain.size() < kMaxChain) {
    chain.insert(chain.begin(), value.op());
    value = value.op()->operand(0);
  }
  View view = View::of(value);
  for (size_t i = 0; i < chain.size();) {
    const Op& op = *chain[i];
    if (auto next = op.is(ops::slice) ? sliced(view, op.attrs) : view.then(Move::of(op))) {
      view = std::move(*next);
      ++i;
    } else {  // start again further down; a slice that fails at once ends up as the source
      view = View::of(chain.front()->result());
      chain.erase(chain.begin());
      i = 0;
    }
  }
  return view;
}

/// The moves that turn `from` into `to`, where `factors` neither repeat nor skip.
std::vector<Move> spell_permutation(const Shape& from, const View& to) {
  std::vector<Move> moves;
  Shape current = from;
  auto reshape_to = [&](const Shape& shape) {
    if (shape != current) moves.push_back({ops::reshape, current = shape});
  };
  if (to.factors.size() > 1) {
    // The axes to transpose: the result's own if each is one factor, else the source's, else the bare factors.
    Factors parts = to.factors;
    const auto axes = to.axes();
    if (axes && std::ranges::all_of(*axes, [](const Factors& axis) { return axis.size() <= 1; })) {
      parts.clear();
      for (const Factors& axis : *axes) parts.push_back(axis.empty() ? Factor() : axis[0]);
    } else {
      for (const int64_t stride : row_major_strides(from)) parts = split_at_stride(parts, stride).value_or(parts);
      if (parts.size() > squeezed(from).size()) parts = to.factors;
      for (size_t i = 0; parts.size() < from.size() && i < from.size(); ++i)
        if (from[i] == 1) parts.insert(parts.begin() + std::min(std::ssize(parts), static_cast<int64_t>(i)), Factor());
    }
    Ints moving, units;
    for (int64_t i = 0; i < std::ssize(parts); ++i) (parts[i].size == 1 ? units : moving).push_back(i);
    std::ranges::sort(moving, std::greater(), [&](int64_t i) { return parts[i].stride; });
    // Axes of size 1 come from where the source has them, if that saves a reshape, and otherwise stay in place.
    const bool from_fits = from.size() == parts.size() && squeezed(from) == permuted(sizes(parts), moving);
    Ints order;
    auto next_moving = moving.begin(), next_unit = units.begin();
    for (size_t i = 0; i < parts.size(); ++i)
      order.push_back((from_fits ? from[i] : parts[i].size) == 1 ? *next_unit++ : *next_moving++);
    reshape_to(permuted(sizes(parts), order));
    moves.push_back({ops::transpose, inverse_permutation(order)});
    current = sizes(parts);
  }
  reshape_to(to.shape);
  return moves;
}

}  // namespace

int64_t total_size(const Factors& factors) { return element_count(sizes(factors)); }

std::optional<Factors> split_at_stride(const Factors& factors, int64_t stride) {
  Factors result;
  for (const Factor& factor : factors) {
    if (factor.stride < stride && stride < factor.stride * factor.size) {
      const int64_t inner = stride / factor.stride;
      if (stride % factor.stride != 0 || factor.size % inner != 0) return std::nullopt;
      result.insert(result.end(), {{factor.size / inner, stride}, {inner, factor.stride}});
    } else {
      result.push_back(factor);
    }
  }
  return result;
}

bool is_movement(const Op* op) { return op && (op->is(ops::reshape, ops::transpose, ops::broadcast)); }

Move Move::of(const Op& movement) {
  return {movement.def, movement.is(ops::transpose) ? movement.attrs[attr::perm] : movement.result().shape()};
}

Value Move::apply(Value x) const {
  if (op == ops::transpose) return transpose(x, argument);
  return op == ops::reshape ? reshape(x, argument) : broadcast(x, argument);
}

Value replay(Value x, const std::vector<Op*>& chain) {
  for (const Op* link : chain) x = Move::of(*link).apply(x);
  return x;
}

View View::of(Value value) { return {value, value.shape(), merged({{value.elements(), 1}})}; }

View View::trace(Value value, std::vector<Op*>* chain) {
  std::vector<Op*> unwanted;
  return trace_back(value, false, chain ? *chain : unwanted);
}

View View::trace_with_slices(Value value) {
  std::vector<Op*> chain;
  return trace_back(value, true, chain);
}

std::optional<std::vector<Factors>> View::axes() const {
  if (element_count(shape) == 0) return std::nullopt;
  std::vector<Factors> result(shape.size());
  Factors rest = factors;
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t wanted = shape[axis]; wanted > 1;) {
      Factor& last = rest.back();
      const int64_t taken = std::min(wanted, last.size);
      if (std::max(wanted, last.size) % taken != 0) return std::nullopt;
      result[axis].insert(result[axis].begin(), {taken, last.stride});
      wanted /= taken;
      last = {last.size / taken, last.stride * taken};
      if (last.size == 1) rest.pop_back();
    }
  }
  return result;
}

View View::from_axes(Value source, const std::vector<Factors>& axes) {
  View view{source};
  for (const Factors& axis : axes) {
    view.shape.push_back(total_size(axis));
    view.factors.append_range(axis);
  }
  view.factors = merged(view.factors);
  return view;
}

std::optional<View> View::then(const Move& move) const {
  if (move.op == ops::reshape) return View{source, move.argument, factors, offset};
  const auto old_axes = axes();
  if (!old_axes) return std::nullopt;
  std::vector<Factors> new_axes;
  const int64_t added = std::ssize(move.argument) - std::ssize(shape);
  for (int64_t i = 0; i < std::ssize(move.argument); ++i) {
    if (move.op == ops::transpose)
      new_axes.push_back((*old_axes)[move.argument[i]]);
    else
      new_axes.push_back(i < added || shape[i - added] == 1 ? Factors{{move.argument[i], 0}} : (*old_axes)[i - added]);
  }
  View view = from_axes(source, new_axes);
  view.offset = offset;
  return view;
}

std::vector<Move> View::spell() const {
  auto repeats = [](const Factor& factor) { return factor.stride == 0; };
  if (std::ranges::none_of(factors, repeats)) return spell_permutation(source.shape(), *this);

  // Cut each axis where repeating starts or ends, so that whole axes can be broadcast.
  std::vector<Factors> small;
  Shape full;
  for (const Factors& axis : axes().value_or(std::vector<Factors>(1, factors))) {
    if (axis.empty()) small.emplace_back(), full.push_back(1);
    for (size_t i = 0; i < axis.size(); ++i) {
      if (i == 0 || repeats(axis[i]) != repeats(axis[i - 1])) small.emplace_back(), full.push_back(1);
      if (!repeats(axis[i])) small.back().push_back(axis[i]);
      full.back() *= axis[i].size;
    }
  }
  std::vector<Move> moves = spell_permutation(source.shape(), from_axes(source, small));
  if (moves.size() == 1 && moves[0].op == ops::reshape &&
      moves[0].argument == padded_to_rank(source.shape(), std::ssize(full)))
    moves.clear();
  moves.push_back({ops::broadcast, full});
  if (full != shape) moves.push_back({ops::reshape, shape});
  return moves;
}

Value View::build() const {
  Value value = source;
  for (const Move& move : spell()) value = move.apply(value);
  return value;
}

Value without_repeats(Value value) {
  const View view = View::trace(value);
  auto axes = view.axes();
  if (!axes) return value;
  for (Factors& axis : *axes)
    if (std::ranges::all_of(axis, [](const Factor& factor) { return factor.stride == 0; })) axis.clear();
  const View small = View::from_axes(view.source, *axes);
  return small.shape == value.shape() ? value : small.build();
}

}  // namespace tessel
