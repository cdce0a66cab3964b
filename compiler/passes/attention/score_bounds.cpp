// A score is at most the length of its query times that of its key.

#include "compiler/passes/attention/score_bounds.h"

#include "compiler/ir/constants.h"
#include "compiler/ir/ir.h"
#include "compiler/ops/build.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

constexpr int kMaxDepth = 32;
/// Wider heads are not worth the cube of their width.
constexpr int64_t kWidestHead = 512;

/// `x` depends on no input.
Tensor evaluate(Value x) { return read_weight(ConstantFinder().find(x)); }

double largest(Value constant) {
  const Value most = reduce(ops::reduce_max, reshape(constant, {constant.elements()}), {0});
  const double number = evaluate(most).reals().front();
  return std::isnan(number) ? INFINITY : number;
}

double longest_row(Value constant) {
  const Value x = cast(constant, DType::F32);
  return std::sqrt(largest(reduce(ops::reduce_sum, x * x, {-1})));
}

/// By how much any of the matrices `[heads, width, depth]` can lengthen a vector. The 16-norm of its singular values is
/// a little above the largest one, and takes only three products.
double largest_gain(Value matrices) {
  Value power = matrices;
  for (int step = 0; step < 3; ++step) {
    power = Builder::of(power).constant(evaluate(power));
    power = cast(matmul(power, swap_axes(power, 1, 2)), DType::F64);
  }
  return std::pow(largest(reduce(ops::reduce_sum, power * power, {1, 2})), 1.0 / 16);
}

bool has_constant_parameters(const Op& layer) {
  return std::ranges::all_of(std::array{layer.operand(1), layer.operand(2)}, [](Value x) { return !x || x.weight(); });
}

bool is_norm(const Op* op) { return op && op->is(ops::layer_norm, ops::rms_norm) && has_constant_parameters(*op); }

Value as_f32(Value x, const Shape& shape) { return reshape(cast(x, DType::F32), shape); }

}  // namespace

bool ScoreBounds::are_within(const Attention& attention, double limit) {
  if (attention.softcap != 0) return attention.softcap <= limit;
  return std::ranges::any_of(std::array{false, true}, [&](bool tight) {
    tight_ = tight;
    lengths_.clear();
    return attention.scale * row_length(attention.q) * row_length(attention.k) <= limit;
  });
}

double ScoreBounds::largest_element(Value x) {
  // Rotary tables are too large to have a range, and are read in rows.
  Value table = x;
  while (table.op() && is_float(table.dtype()) &&
         (is_movement(table.op()) || is_gather(*table.op()) || table.op()->is(ops::slice, ops::cast)))
    table = table.op()->operand(0);
  if (table.weight() && table.elements() > 0 && is_float(table.dtype()))
    return largest(emit(ops::abs, {cast(table, DType::F32)}));
  if (!ranges_) ranges_.emplace(block_);
  return magnitude(ranges_->of(x));
}

double ScoreBounds::row_length(Value x, int depth) {
  if (x.elements() == 0) return 0;
  if (x.rank() == 0) return largest_element(x);
  if (depth > kMaxDepth) return INFINITY;
  if (const auto known = lengths_.find(x); known != lengths_.end()) return known->second;
  const double length = derive_row_length(x, depth + 1);
  return lengths_[x] = std::isnan(length) ? INFINITY : length;
}

double ScoreBounds::derive_row_length(Value x, int depth) {
  if (x.weight()) return longest_row(x);
  const Op* op = x.op();
  if (!op || !is_float(x.dtype())) return std::sqrt(x.dim(-1)) * largest_element(x);
  const int64_t width = x.dim(-1);
  const auto of = [&](size_t i) {
    const Value operand = op->operand(i);
    return row_length(operand, depth) * (operand.rank() > 0 && operand.dim(-1) == width ? 1 : std::sqrt(width));
  };
  const auto along_rows = [&] { return op->attrs[attr::axis] < op->operand(0).rank() - 1; };

  if (is_movement(op) || op->is(ops::slice)) return view_length(x, depth);
  if (op->is(ops::split_heads)) {
    int64_t first = 0;
    for (size_t i = 0; op->result(i) != x; ++i) first += op->result(i).dim(1) * width;
    return head_length(op->operand(0), {first, first + x.dim(1) * width, width}, depth);
  }
  if (op->is(ops::linear)) return head_length(x, {0, width, width}, depth);
  if (is_norm(op))
    return std::sqrt(width) * (op->operand(1) ? largest_element(op->operand(1)) : 1) +
           (op->operand(2) ? longest_row(reshape(op->operand(2), {width})) : 0);
  if (op->is(ops::rotary)) return of(0) * (largest_element(op->operand(1)) + largest_element(op->operand(2)));
  if (op->is(ops::cast, ops::neg) || (op->is(ops::gather) && along_rows())) return of(0);
  if (op->is(ops::add, ops::sub)) return of(0) + of(1);
  if (op->is(ops::mul))
    return std::min(of(0) * largest_element(op->operand(1)), of(1) * largest_element(op->operand(0)));
  if (op->is(ops::concat, ops::update_slice)) {
    double length = 0;
    for (Value part : op->operands()) {
      if (!is_float(part.dtype()) || (pasts_repeat_ && !part.op())) continue;
      length = along_rows() ? std::max(length, row_length(part, depth)) : std::hypot(length, row_length(part, depth));
    }
    return length;
  }
  return std::sqrt(width) * largest_element(x);
}

double ScoreBounds::view_length(Value x, int depth) {
  const View view = View::trace_with_slices(x);
  const int64_t width = x.dim(-1), columns = view.source.rank() > 0 ? view.source.dim(-1) : 1;
  if (view.source == x) return std::sqrt(width) * row_length(x.op()->operand(0), depth);

  const auto axes = view.axes();
  bool reads_heads = axes && axes->back() == Factors{{width, 1}} && columns % width == 0 && view.offset % width == 0;
  Heads heads{view.offset % columns, view.offset % columns + width, width};
  for (size_t axis = 0; reads_heads && axis + 1 < axes->size(); ++axis)
    for (const Factor& factor : (*axes)[axis]) {
      reads_heads &= factor.stride % width == 0;
      heads.end += (factor.size - 1) * (factor.stride % columns);
    }
  if (!reads_heads) return std::sqrt(width) * row_length(view.source, depth);
  return head_length(view.source, heads.end <= columns ? heads : Heads{0, columns, width}, depth);
}

double ScoreBounds::head_length(Value x, Heads heads, int depth) {
  const Op* layer = x.defined_by(ops::linear);
  if (!layer) return row_length(x, depth);
  if (!has_constant_parameters(*layer) || layer->attrs.has(attr::activation) || heads.width > kWidestHead)
    return INFINITY;
  const int64_t inputs = layer->operand(1).dim(0), columns = heads.end - heads.first, count = columns / heads.width;
  const auto part = [&](Value all, int64_t rows) {
    return slice(as_f32(all, {rows, x.dim(-1)}), 1, heads.first, columns);
  };
  Value weight = part(layer->operand(1), inputs), bias = layer->operand(2) ? part(layer->operand(2), 1) : Value();

  // A norm's own weight and bias are taken together with the layer's, since trained ones make up for each other.
  const Value input = layer->operand(0);
  const View view = View::trace(input);
  const bool keeps_rows = view.factors == View::of(input).factors && view.source.rank() > 0;
  const Op* norm =
      keeps_rows && view.source.dim(-1) == inputs && is_norm(view.source.op()) ? view.source.op() : nullptr;
  const double input_length = norm ? std::sqrt(inputs) : row_length(input, depth);
  if (std::isinf(input_length)) return INFINITY;
  if (norm && norm->operand(2)) {
    const Value shift = matmul(as_f32(norm->operand(2), {1, inputs}), weight);
    bias = bias ? bias + shift : shift;
  }
  if (norm && norm->operand(1)) weight = weight * as_f32(norm->operand(1), {inputs, 1});
  const Value by_head = reshape(weight, {inputs, count, heads.width});
  const double gain = tight_ ? largest_gain(transpose(by_head, {1, 2, 0}))
                             : std::sqrt(largest(reduce(ops::reduce_sum, by_head * by_head, {0, 2})));
  return input_length * gain + (bias ? longest_row(reshape(bias, {count, heads.width})) : 0);
}

}  // namespace tessel
