// Linear layers and convolutions take in what follows them: a bias, a constant factor (and so batch norm), and an
// activation.

#include <algorithm>
#include <cmath>

#include "compiler/ir/constants.h"
#include "compiler/ir/pattern.h"
#include "compiler/ops/build.h"
#include "compiler/passes/fuse/channels.h"
#include "compiler/passes/fuse/rules.h"

namespace tessel {
namespace {

const Pattern x = Pattern::variable(0), c = Pattern::variable(1), split = Pattern::variable(2);

Value product_as_linear(Op& op) {
  const Value input = op.operand(0), weight = op.operand(1);
  if (!weight.weight() || !op.attrs.empty() || !is_float(input.dtype()) || weight.rank() > input.rank() ||
      weight.elements() != weight.dim(-2) * weight.dim(-1))
    return {};
  return emit(ops::linear, {input, reshape(weight, {weight.dim(-2), weight.dim(-1)})});
}

/// Exporters flatten the rows for Gemm, and restore them afterwards.
Value keep_row_axes(Op& op) {
  const Op* layer = op.operand(0).only_user() ? op.operand(0).defined_by(ops::linear) : nullptr;
  if (!layer || !layer->operand(0).defined_by(ops::reshape) || op.result().rank() < 2 ||
      op.result().dim(-1) != layer->result().dim(-1))
    return {};
  Values operands = layer->operands();
  Shape shape = op.result().shape();
  shape.back() = operands[0].dim(-1);
  operands[0] = reshape(operands[0], shape);
  return emit(ops::linear, operands, layer->attrs);
}

/// The layer that makes `value`, if nothing else reads it and it has no activation yet.
const Op* open_layer(Value value) {
  const Op* op = value.only_user() ? value.op() : nullptr;
  return op && (op->is(ops::linear, ops::conv, ops::conv_transpose)) && !op->attrs.has(attr::activation) ? op : nullptr;
}

/// The layer that makes `m[x]`, and `m[c]` as one number for each of its channels.
std::pair<const Op*, Value> layer_and_channels(const Match& m) {
  const Op* layer = m[c].weight() ? open_layer(m[x]) : nullptr;
  const int64_t axis = layer && layer->is(ops::linear) ? -1 : 1;
  if (!layer || !is_per_channel(m[c], m[x], axis) || (layer->operand(2) && !layer->operand(2).weight())) return {};
  const Shape channels{m[x].dim(axis)};
  const Value spread = broadcast(reshape(m[c], {m[c].elements()}), channels);
  return {layer, Builder::of(spread).constant(ConstantFinder().find(spread))};
}

Value add_bias(const Match& m, bool negated) {
  auto [layer, term] = layer_and_channels(m);
  if (!layer) return {};
  if (negated) term = -term;
  const Value bias = layer->operand(2) ? reshape(layer->operand(2), term.shape()) + term : term;
  return emit(layer->def, {layer->operand(0), layer->operand(1), bias}, layer->attrs);
}

/// Keras adds the bias once the columns are split into heads.
Value add_bias_before_reshape(const Match& m) {
  const Op* layer = m[c].weight() && m[split].only_user() ? open_layer(m[x]) : nullptr;
  const Shape bias = padded_to_rank(m[c].shape(), m[split].rank());
  const auto first = std::ranges::find_if(bias, [](int64_t size) { return size != 1; });
  if (!layer || !layer->is(ops::linear) || m.root().type() != m[split].type() || m[c].elements() != m[x].dim(-1) ||
      !std::equal(first, bias.end(), m[split].shape().begin() + (first - bias.begin())))
    return {};
  return reshape(m[x] + reshape(m[c], {m[c].elements()}), m.root().shape());
}

Value scale_weights(const Match& m) {
  const auto [layer, factor] = layer_and_channels(m);
  // In half precision the scaled weights could lose most of their bits.
  if (!layer || !layer->operand(1).weight() || element_bytes(factor.dtype()) < 4 || !is_float(factor.dtype()) ||
      layer->attrs[attr::groups] * layer->is(ops::conv_transpose) > 1)
    return {};
  const std::vector<double> numbers = read_weight(factor.weight()).reals();
  if (!std::ranges::all_of(numbers, [](double number) { return std::abs(number) > 1e-20 && std::abs(number) < 1e20; }))
    return {};
  const Value weight = layer->operand(1), bias = layer->operand(2);
  Shape along(weight.rank(), 1);
  along[layer->is(ops::conv) ? 0 : 1] = factor.elements();
  auto scaled = [&](Value value, const Shape& shape) {
    return emit(m.root().op()->def, {value, reshape(factor, shape)});
  };
  return emit(
      layer->def,
      {layer->operand(0), scaled(weight, along), bias ? scaled(reshape(bias, factor.shape()), factor.shape()) : bias},
      layer->attrs);
}

Value absorb_activation(Op& op) {
  const Op* layer = op.attrs.empty() ? open_layer(op.operand(0)) : nullptr;
  if (!layer || !is_float(op.result().dtype())) return {};
  return emit(layer->def, layer->operands(), layer->attrs.with({attr::activation, op.def}));
}

Value absorb_padding(Op& op) {
  const Op* padding = op.operand(0).defined_by(ops::pad);
  if (!padding || padding->attrs[attr::axis] < 2 || padding->attrs[attr::value] != 0) return {};
  Attributes attrs = op.attrs;
  for (const auto& [side, added] : {std::pair(attr::pads_before, attr::before), {attr::pads_after, attr::after}}) {
    Ints pads = attrs[side];
    pads[padding->attrs[attr::axis] - 2] += padding->attrs[added];
    attrs.set({side, pads});
  }
  return emit(ops::conv, {padding->operand(0), op.operand(1), op.operand(2)}, attrs);
}

/// `x` and the number, if `value` is that op of the two and has no other reader.
std::pair<Value, double> with_number(Value value, OpType name) {
  const Op* op = value.only_user() ? value.defined_by(name) : nullptr;
  if (!op || op->operands().size() != 2) return {};
  for (const size_t i : {0, 1})
    if (const auto number = scalar_value(op->operand(1 - i)); number && op->operand(i).type() == value.type())
      return {op->operand(i), *number};
  return {};
}

/// As in a trained layer, whose results are never exactly zero. A filter that counts or averages has one sign.
bool has_both_signs(Value x) {
  if (!x || !x.weight()) return false;
  const std::vector<double> numbers = read_weight(x.weight()).reals();
  const auto is_common = [&](double sign) {
    return 16 * std::ranges::count_if(numbers, [&](double number) { return sign * number > 0; }) > std::ssize(numbers);
  };
  return is_common(1) && is_common(-1);
}

/// Some networks scale and shift each activation by learnt numbers. Each op that is saved also saves a rounding. A
/// large shift stays where it is, since it takes off an offset.
Value absorb_scaled_activation(Op& op) {
  constexpr double kLargestShift = 8;
  const auto [shifted, shift] = with_number(op.operand(0), ops::add);
  const auto [input, factor] = with_number(shifted ? shifted : op.operand(0), ops::mul);
  const Op* layer = input ? input.defined_by(ops::conv) : nullptr;
  const Value weight = op.operand(1), bias = op.operand(2);
  if (!layer || !layer->attrs.has(attr::activation) || input.dtype() != DType::F32 ||
      !(std::abs(factor) > 1e-6 && std::abs(factor) < 1e6 && std::abs(shift / factor) <= kLargestShift) ||
      !has_both_signs(weight) || !has_both_signs(bias))
    return {};
  const auto pads = [&](const Key<Ints>& side) { return std::ranges::max(op.attrs[side]) > 0; };
  if (!shifted || pads(attr::pads_before) || pads(attr::pads_after))
    return emit(ops::conv, {input + shift / factor, weight * factor, bias}, op.attrs);
  const Shape channels{weight.dim(0)};
  const Value term = reshape(reduce(ops::reduce_sum, weight, int_range(1, weight.rank())), channels) * shift;
  return emit(ops::conv, {input, weight * factor, reshape(bias, channels) + term}, op.attrs);
}

}  // namespace

// These wait until attention has been recognised, whose second product is one of them if there is only one key.
Rules outer_product_rules() {
  const auto multiply = [](Op& op) {
    return op.operand(0).dim(-1) == 1 && op.attrs.empty() ? op.operand(0) * op.operand(1) : Value();
  };
  return {{"outer-product", ops::matmul, multiply}};
}

Rules layer_rules() {
  return {
      {"linear", ops::matmul, product_as_linear},
      {"keep-row-axes", ops::reshape, keep_row_axes},
      {"conv-padding", ops::conv, absorb_padding},
      {"scaled-activation", ops::conv, absorb_scaled_activation},
      rule("add-bias", x + c, [](const Match& m) { return add_bias(m, false); }),
      rule("add-bias", x - c, [](const Match& m) { return add_bias(m, true); }),
      rule("add-bias", split.is(op(ops::reshape, x)) + c, add_bias_before_reshape),
      rule("scale-weights", x * c, scale_weights),
      rule("scale-weights", x / c, scale_weights),
      {"absorb-activation", OpDef::kActivation, absorb_activation},
  };
}

}  // namespace tessel
