// Exporters spell GELU and its like in dozens of orders. Rather than list them, take a small expression of one
// variable, evaluate it, and see whether it is the same function.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/ir/constants.h"
#include "compiler/ops/build.h"
#include "compiler/passes/fuse/rules.h"

namespace tessel {
namespace {

struct Activation {
  OpType name;
  OpType core;  // the op that any spelling of it has, which also tells close functions apart
};

constexpr Activation kActivations[] = {
    {ops::gelu, ops::erf},          {ops::gelu_tanh, ops::tanh},      {ops::silu, ops::sigmoid},
    {ops::relu, ops::maximum},      {ops::relu6, ops::minimum},       {ops::hardsigmoid, ops::minimum},
    {ops::relu6, ops::maximum},     {ops::hardsigmoid, ops::maximum}, {ops::hardswish, ops::hardsigmoid},
    {ops::hardsigmoid, ops::relu6}, {ops::hardswish, ops::relu6},
};

/// Continuous ops only: nothing can hide between the samples but a corner, which the extreme ones expose.
constexpr OpType kArithmetic[] = {ops::add, ops::sub, ops::mul, ops::div, ops::neg, ops::relu};
constexpr size_t kMaxValues = 14;

bool is_step(const Op* op) {
  return op && !op->attrs.has(attr::dtype) &&
         (std::ranges::contains(kArithmetic, op->def) ||
          std::ranges::contains(kActivations, op->def, &Activation::core));
}

const Tensor& samples() {
  static const Tensor tensor = [] {
    std::vector<double> points{-1e40, -1e4, -50, 0, 50, 1e4, 1e40};
    for (int i = -16; i <= 16; ++i) points.push_back(0.4375 * i + 0.03125);
    return Tensor::from_reals(DType::F64, {std::ssize(points)}, points);
  }();
  return tensor;
}

/// An expression over `x` and scalars.
class Curve {
 public:
  explicit Curve(Value x) : x_(x) {}

  bool collect(Value value) {
    if (value == x_ || (value.rank() == 0 && value.weight()) || std::ranges::contains(steps_, value.op())) return true;
    if (!is_step(value.op()) || ++visited_ > kMaxValues) return false;
    if (!std::ranges::all_of(value.op()->operands(), [&](Value operand) { return collect(operand); })) return false;
    steps_.push_back(value.op());
    return true;
  }

  bool uses(OpType name) const { return std::ranges::contains(steps_, name, &Op::def); }

  bool equals(OpType name) const {
    std::unordered_map<Value, Tensor> values{{x_, samples()}};
    for (const Op* step : steps_) {
      Tensors operands;
      for (Value operand : step->operands())
        operands.push_back(values.contains(operand) ? values[operand] : read_weight(operand.weight()).to(DType::F64));
      values[step->result()] = evaluate(*step, operands)[0];
    }
    // The model's constants are rounded to its dtype. A zero must be exact: a tiny floor guards a log or a division.
    const double tolerance = x_.dtype() == DType::F64 ? 1e-14 : x_.dtype() == DType::F32 ? 2e-6 : 2e-3;
    return std::ranges::equal(
        values[steps_.back()->result()].reals(), evaluate({name}, {&samples(), 1})[0].reals(),
        [&](double a, double b) { return std::abs(a - b) <= (b == 0 ? 0 : tolerance * (1 + std::abs(b))); });
  }

 private:
  Value x_;
  std::vector<const Op*> steps_;
  size_t visited_ = 0;
};

Value recognize(Op& root) {
  if (!is_step(&root) || !is_float(root.result().dtype())) return {};
  Values found{root.result()};  // nearest first
  for (size_t i = 0; i < found.size() && found.size() < kMaxValues; ++i)
    if (is_step(found[i].op()))
      for (Value operand : found[i].op()->operands())
        if (!operand.weight() && !std::ranges::contains(found, operand)) found.push_back(operand);
  for (Value x : std::span(found).subspan(1)) {
    Curve curve(x);
    if (x.type() != root.result().type() || !curve.collect(root.result())) continue;
    for (const Activation& activation : kActivations)
      if (curve.uses(activation.core) && curve.equals(activation.name)) return emit(activation.name, {x});
  }
  return {};
}

}  // namespace

Rules activation_rules() {
  Rules rules;
  for (const OpType root : OpTypes{ops::mul, ops::div, ops::maximum, ops::minimum})
    rules.push_back({"activation", root, recognize});
  return rules;
}

}  // namespace tessel
