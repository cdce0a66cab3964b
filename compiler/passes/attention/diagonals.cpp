#include "compiler/passes/attention/diagonals.h"

#include <algorithm>

#include "compiler/ops/build.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

enum Role : uint8_t { kBatch, kQuery, kKey };

constexpr MaskAxes kRank4Axes{-4, -2, -1};
constexpr int kMaxDepth = 64;
/// Constants that are still ops are evaluated up to this size; stored ones are read at any size.
constexpr int64_t kMaxEvaluated = int64_t{1} << 22;
/// No window is wider, so a larger number is not a distance between positions.
constexpr double kMaxOffset = 1 << 18;

MaskAxes varying_axes(Value value, MaskAxes axes) {
  for (int64_t& axis : axes)
    if (axis < -value.rank() || (axis != 0 && value.dim(axis) == 1)) axis = 0;
  return axes;
}

/// The same axes in the operand of a reshape, transpose or broadcast, if they are whole there.
std::optional<MaskAxes> axes_before(const Op& movement, MaskAxes axes) {
  const Value from = movement.operand(0), to = movement.result();
  for (int64_t& axis : axes) {
    if (axis == 0 || movement.is(ops::broadcast)) continue;
    if (movement.is(ops::transpose)) {
      axis = movement.attrs[attr::perm][axis + to.rank()] - to.rank();
      continue;
    }
    const int64_t size = to.dim(axis), stride = row_major_strides(to.shape())[axis + to.rank()];
    const Ints strides = row_major_strides(from.shape());
    const bool is_batch = &axis == &axes[kBatch];
    axis = 0;
    for (int64_t i = 0; i < from.rank(); ++i)
      if (from.dim(i) == size && strides[i] == stride) axis = i - from.rank();
    if (axis == 0 && !is_batch) return std::nullopt;
  }
  return axes;
}

bool is_comparison(const Op& op) {
  return op.is(ops::equal, ops::not_equal, ops::less_equal, ops::greater_equal, ops::less, ops::greater);
}

/// Whether sums of positions are exact in it.
bool counts_exactly(DType dtype) { return is_signed(dtype) && element_bytes(dtype) >= 4; }

}  // namespace

std::optional<Diagonals::Affine> Diagonals::Affine::plus(const Affine& other, double times) const {
  if (shift && other.shift && shift != other.shift) return std::nullopt;
  return Affine{constant + times * other.constant, per_query + times * other.per_query, per_key + times * other.per_key,
                per_shift + times * other.per_shift, shift ? shift : other.shift};
}

const Diagonals::Facts& Diagonals::facts(Value value, MaskAxes axes, int depth) {
  axes = varying_axes(value, axes);
  const std::pair key{value.id(), axes};
  if (auto found = facts_.find(key); found != facts_.end()) return found->second;
  Facts derived = derive(value, axes, depth);
  const bool unknown = derived.cells.size() == 1 && derived.cells[0] == Interval();
  if (value.dtype() == DType::Bool && unknown) derived.cells = {{0, 1}};
  if (setup_.optimistic && is_float(value.dtype()) && unknown) derived.cells = {{0, 1}};
  // An unknown integer, one for the whole mask or for each batch entry, may be the position of the first query.
  const bool per_batch = axes[kBatch] != 0 && value.elements() == value.dim(axes[kBatch]);
  if (!derived.affine && is_integer(value.dtype()) && (value.elements() == 1 || per_batch))
    derived.affine = Affine{.per_shift = 1, .shift = value};
  return facts_.emplace(key, std::move(derived)).first->second;
}

Diagonals::Facts Diagonals::derive(Value value, const MaskAxes& axes, int depth) {
  if (assumed_.contains(value)) return {{Interval::point(assumed_[value])}};
  const Op* op = value.op();
  if (!op || depth > kMaxDepth || value.elements() == 0) return {};
  if (const std::optional<MaskAxes> before = is_movement(op) ? axes_before(*op, axes) : std::nullopt) {
    Facts moved = facts(op->operand(0), *before, depth + 1);
    moved.operand_axes = {*before};
    return moved;
  }
  if (interval_rule(op->def) && !op->attrs.has(attr::scalar)) {
    std::vector<const Facts*> operands;
    for (Value operand : op->operands()) operands.push_back(&facts(operand, axes, depth + 1));
    Facts derived = derive_elementwise(*op, operands);
    derived.operand_axes.assign(operands.size(), axes);
    return derived;
  }
  const Weight weight = value.weight() || value.elements() <= kMaxEvaluated ? constants_.find(value) : nullptr;
  if (!weight) return {};
  Facts read = read_constant(read_weight(weight), axes);
  if (read.affine && std::abs(read.affine->constant) < kMaxOffset)
    largest_offset_ = std::max(largest_offset_, std::abs(read.affine->constant));
  return read;
}

Diagonals::Facts Diagonals::derive_elementwise(const Op& op, std::span<const Facts* const> operands) {
  const DType dtype = op.result().dtype();
  const IntervalRule rule = interval_rule(op.def);
  Facts result;
  std::optional<Affine> combined;
  if (std::ranges::all_of(operands, [](const Facts* operand) { return operand->affine.has_value(); })) {
    const Affine x = operands.front()->affine.value_or(Affine()), y = operands.back()->affine.value_or(Affine());
    if (op.is(ops::cast) && is_integer(op.operand(0).dtype())) combined = x;
    if (op.is(ops::neg)) combined = Affine().plus(x, -1);
    if (op.is(ops::add)) combined = x.plus(y, 1);
    if (op.is(ops::sub) || is_comparison(op)) combined = x.plus(y, -1);
    if (counts_exactly(dtype)) result.affine = combined;
  }
  // Where positions meet, bounds on each alone would say nothing, but their difference follows the diagonal.
  if (auto cells = combined && (result.affine || is_comparison(op)) ? along_diagonals(*combined) : std::nullopt) {
    result.cells = std::move(*cells);
    if (is_comparison(op))
      for (Interval& cell : result.cells) cell = rule(std::array{cell, Interval::point(0)});
    return result;
  }
  result.cells.resize(
      std::ranges::max(operands, {}, [](const Facts* operand) { return operand->cells.size(); })->cells.size());
  std::array<Interval, 3> inputs, previous;
  for (size_t i = 0; i < result.cells.size(); ++i) {
    for (size_t j = 0; j < operands.size(); ++j) inputs[j] = operands[j]->cell(i);
    result.cells[i] = i > 0 && inputs == previous ? result.cells[i - 1] : stored_as(rule(inputs), dtype);
    previous = inputs;
  }
  return result;
}

std::optional<std::vector<Interval>> Diagonals::along_diagonals(const Affine& affine) {
  const double slope = affine.per_key;
  if (slope == 0 || (setup_.queries > 1 && affine.per_query != -slope)) return std::nullopt;
  const Value shift = affine.per_shift == -slope ? affine.shift : Value();
  if (affine.per_shift != 0 && !shift) return std::nullopt;
  if (shift && !shift_seen_) shift_seen_ = shift;
  if (shift != setup_.position) return std::nullopt;
  std::vector<Interval> cells;
  for (int64_t diagonal = first(); diagonal <= last(); ++diagonal)
    cells.push_back(Interval::point(affine.constant + slope * static_cast<double>(diagonal)));
  if (shift) {
    cells.front() = cells.front().joined(Interval::point(-slope * INFINITY));
    cells.back() = cells.back().joined(Interval::point(slope * INFINITY));
  }
  return cells;
}

Diagonals::Facts Diagonals::read_constant(const Tensor& values, const MaskAxes& axes) const {
  const bool by_diagonal = !setup_.position && axes[kKey] != 0 && (axes[kQuery] != 0 || setup_.queries == 1);
  Facts result{std::vector(by_diagonal ? count() : 1, Interval::empty())};
  const Ints strides = row_major_strides(values.shape());
  auto index_along = [&](Role role, int64_t element) {
    return axes[role] == 0 ? 0 : element / strides.end()[axes[role]] % values.dim(axes[role]);
  };
  const int64_t width = values.rank() == 0 ? 1 : values.dim(-1);
  const int64_t step = !by_diagonal ? 0 : axes[kKey] == -1 ? 1 : axes[kQuery] == -1 ? -1 : 0;
  for (int64_t row = 0; row < values.elements(); row += width) {
    int64_t cell = by_diagonal ? index_along(kKey, row) - index_along(kQuery, row) - first() : 0;
    for (const double number : values.view({width}, row).reals()) {
      const bool rounded = is_integer(values.dtype()) && std::abs(number) >= 0x1p53;
      result.cells[cell] = result.cells[cell].joined(rounded ? Interval() : Interval::point(number));
      cell += step;
    }
  }

  const Role role = axes[kKey] != 0 ? kKey : kQuery;
  if (values.elements() != (axes[role] == 0 ? 1 : values.dim(axes[role]))) return result;
  const std::vector<double> numbers = values.reals();
  const double slope = numbers.size() > 1 ? numbers[1] - numbers[0] : 0;
  for (size_t i = 0; i < numbers.size(); ++i)
    if (numbers[i] != std::round(numbers[0]) + std::round(slope) * static_cast<double>(i) ||
        std::abs(numbers[i]) > 1 << 23)
      return result;
  result.affine = {numbers[0], role == kQuery ? slope : 0, role == kKey ? slope : 0};
  return result;
}

Interval Diagonals::bounds(Value mask, int64_t diagonal) { return facts(mask, kRank4Axes, 0).cell(diagonal - first()); }

Interval Diagonals::joined(const Facts& known, const std::function<bool(int64_t)>& among) const {
  if (known.cells.size() == 1) return known.cells[0];
  Interval result = Interval::empty();
  for (int64_t diagonal = first(); diagonal <= last(); ++diagonal)
    if (among(diagonal)) result = result.joined(known.cell(diagonal - first()));
  return result;
}

Interval Diagonals::bounds(Value mask, const std::function<bool(int64_t)>& among) {
  return joined(facts(mask, kRank4Axes, 0), among);
}

Value Diagonals::restricted(Value mask, const std::function<bool(int64_t)>& among) {
  std::map<const Facts*, Value> done;
  return restricted(mask, kRank4Axes, among, done);
}

Value Diagonals::restricted(Value value, const MaskAxes& axes, const std::function<bool(int64_t)>& among,
                            std::map<const Facts*, Value>& done) {
  const Facts& known = facts(value, axes, 0);
  Value& result = done[&known];
  if (result) return result;
  if (const Interval range = joined(known, among); range.is_point() && value.rank() > 0)
    return result = broadcast(scalar_like(value, range.low), value.shape());
  if (known.operand_axes.empty()) return result = value;
  Values operands = value.op()->operands();
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i] = restricted(operands[i], known.operand_axes[i], among, done);
  return result = emit(value.op()->def, operands, value.op()->attrs);
}

std::optional<Diagonals::Setup> Diagonals::with_position() const {
  if (!shift_seen_) return std::nullopt;
  Setup setup = setup_;
  setup.position = shift_seen_;
  setup.reach = setup.queries + setup.keys + 2 * static_cast<int64_t>(largest_offset_) + 2;
  return setup;
}

}  // namespace tessel
