#include "frontend/ops/activations.h"

#include <algorithm>
#include <cctype>

#include "compiler/ir/text.h"
#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

using Formula = Value (*)(Value, double, double);

/// A formula of several steps, computed in f32 or better and rounded once.
template <Formula formula>
Value widely(Value x, double alpha, double beta) {
  return cast(formula(widened(x), alpha, beta), x.dtype());
}

Value elu(Value x, double alpha, double width) {
  return where(apply(ops::greater, x, 0), x, (emit(ops::exp, {x / width}) - 1) * alpha);
}

Value celu(Value x, double alpha, double) { return elu(x, alpha, alpha); }
Value selu(Value x, double alpha, double gamma) { return elu(x, alpha, 1) * gamma; }
Value mish(Value x, double, double) { return x * emit(ops::tanh, {emit(ops::softplus, {x})}); }
Value softsign(Value x, double, double) { return x / (emit(ops::abs, {x}) + 1); }
Value swish(Value x, double alpha, double) {
  return alpha == 1 ? emit(ops::silu, {x}) : x * emit(ops::sigmoid, {x * alpha});
}
Value leaky_relu(Value x, double alpha, double) { return where(apply(ops::less, x, 0), x * alpha, x); }

Value thresholded_relu(Value x, double alpha, double) {
  return where(apply(ops::greater, x, alpha), x, scalar_like(x, 0));
}

Value hard_sigmoid(Value x, double alpha, double beta) {
  if (std::abs(alpha - 1. / 6) < 1e-7 && beta == 0.5) return emit(ops::hardsigmoid, {x});
  return clamp(x * alpha + beta, 0, 1);
}

Value shrink(Value x, double lambda, double bias) {
  return where(apply(ops::less, x, -lambda), x + bias,
               where(apply(ops::greater, x, lambda), x - bias, scalar_like(x, 0)));
}

constexpr Activation kActivations[] = {
    {"Affine", [](Value x, double alpha, double beta) { return x * alpha + beta; }, {"alpha", 1}, {"beta", 0}},
    {"Celu", widely<celu>, {"alpha", 1}},
    {"Elu", widely<elu>, {"alpha", 1}, {"", 1}},
    {"HardSigmoid", hard_sigmoid, {"alpha", 0.2}, {"beta", 0.5}},
    {"HardSwish", [](Value x, double, double) { return emit(ops::hardswish, {x}); }},
    {"LeakyRelu", leaky_relu, {"alpha", 0.01}},
    {"Mish", widely<mish>},
    {"Relu", [](Value x, double, double) { return emit(ops::relu, {x}); }},
    {"ScaledTanh", [](Value x, double a, double b) { return emit(ops::tanh, {x * b}) * a; }, {"alpha", 1}, {"beta", 1}},
    {"Selu", widely<selu>, {"alpha", 1.67326319}, {"gamma", 1.05070102}},
    {"Shrink", widely<shrink>, {"lambd", 0.5}, {"bias", 0}},
    {"Sigmoid", [](Value x, double, double) { return emit(ops::sigmoid, {x}); }},
    {"Softplus", [](Value x, double, double) { return emit(ops::softplus, {x}); }},
    {"Softsign", widely<softsign>},
    {"Swish", swish, {"alpha", 1}},
    {"Tanh", [](Value x, double, double) { return emit(ops::tanh, {x}); }},
    {"ThresholdedRelu", thresholded_relu, {"alpha", 1}},
    {"com.microsoft.QuickGelu", swish, {"alpha", 1.702}},
};

Value activate(Node& n, Activation function) {
  for (Activation::Parameter* parameter : {&function.alpha, &function.beta}) {
    if (!parameter->attribute.empty()) parameter->value = n.real(parameter->attribute, parameter->value);
  }
  return function(n.input());
}

Value gelu(Node& n) {
  return emit(n.choice("approximate", {"none", "tanh"}) == "tanh" ? ops::gelu_tanh : ops::gelu, {n.input()});
}

Value bias_split_gelu(Node& n) {
  const Values halves = split(n.input() + n.input(1), -1, Ints(2, n.input().dim(-1) / 2));
  return halves[0] * emit(ops::gelu, {halves[1]});
}

}  // namespace

Activation activation(std::string_view name, const std::vector<double>& parameters) {
  const auto lower = [](uint8_t letter) { return std::tolower(letter); };
  for (Activation row : kActivations) {
    if (!std::ranges::equal(row.name, name, {}, lower, lower)) continue;
    if (!parameters.empty()) row.alpha.value = parameters[0];
    if (parameters.size() > 1 && !row.beta.attribute.empty()) row.beta.value = parameters[1];
    return row;
  }
  fail("the activation {} is not supported", quote(name));
}

Converters activation_converters() {
  Converters rows{
      {"Gelu", gelu},
      {"GeGLU", [](Node& n) { return gelu(n) * n.input(1); }},
      {"PRelu", [](Node& n) { return where(apply(ops::less, n.input(), 0), n.input() * n.input(1), n.input()); }},
      {"SwiGLU", [](Node& n) { return activate(n, activation("Swish")) * n.input(1); }},
      {"com.microsoft.BiasGelu", [](Node& n) { return emit(ops::gelu, {n.input() + n.input(1)}); }},
      {"com.microsoft.BiasSplitGelu", bias_split_gelu},
      {"com.microsoft.FastGelu", [](Node& n) { return emit(ops::gelu_tanh, {plus(n.input(), n.optional(1))}); }},
      {"com.microsoft.Gelu", gelu},
  };
  for (const Activation& row : kActivations) rows.push_back({row.name, [&row](Node& n) { return activate(n, row); }});
  return rows;
}

}  // namespace tessel::frontend
