// The cases of arithmetic and layers that TTNN's ops do not take, spelled with the cases that they do.

#include <utility>

#include "compiler/ir/constants.h"
#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/ops/device_op.h"

namespace tessel {
namespace {

constexpr int64_t kBroadcastAxes = 5;

/// The op again on other operands; absent if they are the same.
Value rebuilt(const Op& op, Values operands) {
  while (!operands.back()) operands.pop_back();
  return operands == op.operands() ? Value() : emit(op.def, operands, op.attrs);
}

Value as_row(Value x) { return x ? reshape(x, {1, x.elements()}) : x; }

Value broadcast_leading_axes(Op& op) {
  const Shape& shape = op.result().shape();
  const int64_t leading = std::ssize(shape) - kBroadcastAxes;
  if (leading <= 0) return {};
  Values operands = op.operands();
  for (Value& x : operands) {
    if (x.elements() == 1 && x.weight() && operands.size() == 2 && x == operands[1]) continue;
    Shape own = padded_to_rank(x.shape(), std::ssize(shape));
    std::copy_n(shape.begin(), leading, own.begin());
    x = broadcast(x, own);
  }
  return rebuilt(op, operands);
}

Value give_rows_two_axes(Op& op) {
  Values operands = op.operands();
  for (Value& x : operands)
    if (x.rank() == 1 && x.elements() > 1 && op.result().rank() > 1) x = as_row(x);
  return rebuilt(op, operands);
}

Value constant_goes_second(Op& op) {
  if (!op.has(OpDef::kCommutative) || op.operands().size() != 2) return {};
  const Value a = op.operand(0), b = op.operand(1);
  return a.weight() && !b.weight() && a.dtype() == b.dtype() ? rebuilt(op, {b, a}) : Value();
}

Value cast_to_bool(Op& op) {
  const Value x = op.operand(0);
  if (op.result().dtype() != DType::Bool || x.dtype() == DType::Bool) return {};
  return emit(ops::not_equal, {x, scalar_like(x, 0)});
}

Value integer_sign(Op& op) {
  const Value x = op.operand(0);
  return is_float(x.dtype()) ? Value() : cast(emit(ops::sign, {cast(x, DType::F32)}), x.dtype());
}

Value product_by_halves(Op& op) {
  Value x = op.operand(0);
  if (x.elements() == 0) return {};
  for (const int64_t axis : op.attrs[attr::axes])
    while (x.dim(axis) > 1) {
      const int64_t half = ceil_div(x.dim(axis), 2);
      x = slice(x, axis, 0, half) * pad(slice(x, axis, half, x.dim(axis) - half), axis, 0, x.dim(axis) % 2, 1);
    }
  return x;
}

/// The other rules leave chains of these.
Value merge_reshapes(Op& op) {
  const Op* inner = op.operand(0).defined_by(ops::reshape);
  return inner ? reshape(inner->operand(0), op.result().shape()) : Value();
}

Value broadcast_within_rank(Op& op) {
  return rebuilt(op, {reshape(op.operand(0), padded_to_rank(op.operand(0).shape(), op.result().rank()))});
}

/// An outer product, as of positions and frequencies, has no sum, and stays exact off the matrix engine.
Value outer_product(Op& op) {
  const Value a = op.operand(0), b = op.operand(1);
  if (a.dim(-1) != 1 || op.operand(2) || op.attrs.has(attr::activation)) return {};
  return a * (op.attrs[attr::transpose_b] ? swap_axes(b, -1, -2) : b);
}

Value match_batches(Op& op) {
  const Value a = op.operand(0), b = op.operand(1);
  const auto batched = [&](Value x) {
    Shape shape = op.result().shape();
    std::copy_n(x.shape().end() - 2, 2, shape.end() - 2);
    return x.elements() == element_count(shape) ? reshape(x, shape) : broadcast(x, shape);
  };
  const bool shared = b.elements() == b.dim(-2) * b.dim(-1);
  return rebuilt(op, {batched(a), shared ? reshape(b, {b.dim(-2), b.dim(-1)}) : batched(b)});
}

Value fit_linear(Op& op) {
  const Value x = op.operand(0);
  const OpType activation = op.attrs.get(attr::activation, ops::relu);
  if (!find_device_op(activation) || find_device_op(activation)->as_activation.empty())
    return emit(activation, {emit(ops::linear, op.operands())});
  const Value result = rebuilt(op, {x.rank() == 1 ? as_row(x) : x, op.operand(1), as_row(op.operand(2))});
  return result ? reshape(result, op.result().shape()) : result;
}

Value fit_norm(Op& op) {
  Value x = op.operand(0), residual = op.operand(ops::layer_norm.residual);
  if (residual && residual.shape() != x.shape()) x = x + std::exchange(residual, {});
  return rebuilt(op, {x, as_row(op.operand(1)), as_row(op.operand(2)), residual});
}

Value fit_rotary(Op& op) {
  const Value x = op.operand(0), cos = op.operand(1), sin = op.operand(2);
  const int64_t width = x.dim(-1);
  if (x.rank() == 4 && cos.shape() == sin.shape() && (width == kTile || width / 2 % kTile == 0)) {
    const int64_t batch = x.dim(0), heads = x.dim(1), length = x.dim(2);
    const Shape given = padded_to_rank(cos.shape(), 4), table{1, 1, given[0] * length, width};
    if (given == Shape{1, 1, length, width}) return rebuilt(op, {x, reshape(cos, table), reshape(sin, table)});
    // TTNN's tables serve the whole batch, so entries with positions of their own are strung into one sequence.
    if (given == Shape{batch, 1, length, width}) {
      const Value strung = reshape(swap_axes(x, 0, 1), {1, heads, batch * length, width});
      const Value rotated = emit(ops::rotary, {strung, reshape(cos, table), reshape(sin, table)});
      return swap_axes(reshape(rotated, {heads, batch, length, width}), 0, 1);
    }
  }
  return rotary_by_halves(op);
}

Value split_narrow_heads(Op& op) { return op.result().dim(3) % kTile == 0 ? Value() : split_heads_by_slices(op); }

Value concat_narrow_heads(Op& op) {
  const Value x = op.operand(0);
  return x.dim(3) % kTile == 0 ? Value() : reshape(swap_axes(x, 1, 2), op.result().shape());
}

Value expand_attention_operands(Op& op) {
  const Value q = op.operand(0), k = op.operand(1);
  Value mask = op.operand(ops::sdpa.bias), sink = op.operand(ops::sdpa.sink);
  if (mask) mask = broadcast(mask, {mask.dim(0), mask.dim(1), q.dim(2), k.dim(2)});
  if (sink) sink = broadcast(sink, {1, q.dim(1), 1, 1});
  return rebuilt(op, {q, k, op.operand(2), mask, {}, {}, sink, op.operand(ops::sdpa.position)});
}

}  // namespace

Value rotary_by_halves(const Op& op) {
  const Value x = op.operand(0), cos = op.operand(1), sin = op.operand(2);
  const int64_t width = x.dim(-1), half = width / 2;
  // The sign goes into the table, which all layers share.
  std::vector<double> signs(width, 1);
  std::fill_n(signs.begin(), half, -1);
  const Value signed_sin = sin * Builder::of(x).constant(Tensor::from_reals(sin.dtype(), {width}, signs));
  return x * cos + concat({slice(x, -1, half, half), slice(x, -1, 0, half)}, -1) * signed_sin;
}

Value split_heads_by_slices(const Op& op) {
  const Value x = op.operand(0);
  Values parts;
  for (int64_t start = 0; Value result : op.results()) {
    const int64_t heads = result.dim(1), width = result.dim(3);
    parts.push_back(swap_axes(reshape(slice(x, 2, start, heads * width), {x.dim(0), x.dim(1), heads, width}), 1, 2));
    start += heads * width;
  }
  for (const size_t i : {1, 2}) op.result(i).replace_uses_with(parts[i]);
  return parts[0];
}

Rules formula_rules() {
  return {
      {"constant-goes-second", OpDef::kElementwise, constant_goes_second},
      {"broadcast-leading-axes", OpDef::kElementwise, broadcast_leading_axes},
      {"give-rows-two-axes", ops::where, give_rows_two_axes},
      {"cast-to-bool", ops::cast, cast_to_bool},
      {"integer-sign", ops::sign, integer_sign},
      {"product-by-halves", ops::reduce_prod, product_by_halves},
      {"merge-reshapes", ops::reshape, merge_reshapes},
      {"broadcast-within-rank", ops::broadcast, broadcast_within_rank},
      {"outer-product", ops::matmul, outer_product},
      {"outer-product", ops::linear, outer_product},
      {"match-batches", ops::matmul, match_batches},
      {"fit-linear", ops::linear, fit_linear},
      {"fit-norm", ops::layer_norm, fit_norm},
      {"fit-norm", ops::rms_norm, fit_norm},
      {"fit-rotary", ops::rotary, fit_rotary},
      {"split-narrow-heads", ops::split_heads, split_narrow_heads},
      {"concat-narrow-heads", ops::concat_heads, concat_narrow_heads},
      {"expand-attention-operands", ops::sdpa, expand_attention_operands},
  };
}

}  // namespace tessel
