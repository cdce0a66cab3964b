// Larger ops as formulas in f32. Chains put them together again, along with their neighbours.

#include "compiler/cpu/steps.h"

namespace tessel::cpu {
namespace {

Value wide(Value x) { return cast(x, DType::F32); }

bool on_kernel_floats(const Op& op) {
  for (Value operand : op.operands())
    if (operand && !is_kernel_float(operand.type())) return false;
  return is_kernel_float(op.result().type());
}

Value open_layer(Op& op) {
  if (!is_kernel_product(op) || (!op.operand(ops::linear.bias) && !op.attrs.has(attr::activation))) return {};
  Value result =
      emit(op.def, {op.operand(0), op.operand(1)}, op.attrs.with({attr::dtype, DType::F32}).erase(attr::activation));
  if (const Value bias = op.operand(ops::linear.bias)) result = result + wide(reshape(bias, {bias.elements()}));
  if (const auto activation = op.attrs[attr::activation]; activation) result = emit(activation, {result});
  return cast(result, op.result().dtype());
}

Value open_norm(Op& op) {
  if (!on_kernel_floats(op)) return {};
  Value x = wide(op.operand(0));
  if (const Value residual = op.operand(ops::layer_norm.residual)) x = x + wide(residual);
  if (op.is(ops::layer_norm)) x = x - reduce(ops::reduce_mean, x, {-1});
  x = x * emit(ops::rsqrt, {reduce(ops::reduce_mean, x * x, {-1}) + op.attrs[attr::epsilon]});
  if (const Value weight = op.operand(ops::layer_norm.weight)) x = x * wide(reshape(weight, {x.dim(-1)}));
  if (const Value bias = op.operand(ops::layer_norm.bias)) x = x + wide(reshape(bias, {x.dim(-1)}));
  return cast(x, op.result().dtype());
}

Value open_softmax(Op& op) {
  if (!on_kernel_floats(op) || op.attrs[attr::axis] != op.result().rank() - 1) return {};
  const Value x = wide(op.operand(0)), powers = emit(ops::exp, {x - reduce(ops::reduce_max, x, {-1})});
  return cast(powers * (1 / reduce(ops::reduce_sum, powers, {-1})), op.result().dtype());
}

/// With the two halves of a head on an axis of their own, exchanging them is a view.
Value open_rotary(Op& op) {
  const Shape& shape = op.result().shape();
  if (!on_kernel_floats(op) || std::ssize(shape) == kMaxRank) return {};
  Shape halves = shape;
  halves.back() /= 2;
  halves.insert(halves.end() - 1, 2);
  const auto split = [&](size_t operand) { return reshape(broadcast(op.operand(operand), shape), halves); };
  const Value x = split(ops::rotary.x);
  const Value signs = Builder::of(x).constant(Tensor::from_reals(DType::F32, {2, 1}, std::array{-1.0, 1.0}));
  const Value rotated =
      wide(x) * wide(split(ops::rotary.cos)) + wide(slice(x, -2, 1, 2, -1)) * signs * wide(split(ops::rotary.sin));
  return reshape(cast(rotated, op.result().dtype()), shape);
}

}  // namespace

Rules formula_rules() {
  return {{"open-layer", ops::linear, open_layer},  {"open-layer", ops::matmul, open_layer},
          {"open-layer", ops::conv, open_layer},    {"open-norm", ops::layer_norm, open_norm},
          {"open-norm", ops::rms_norm, open_norm},  {"open-softmax", ops::softmax, open_softmax},
          {"open-rotary", ops::rotary, open_rotary}};
}

}  // namespace tessel::cpu
