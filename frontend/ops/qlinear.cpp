// The QLinear ops give each operand as codes, scale and zero point in a row, then the result's scale and zero point.

#include "frontend/ops/activations.h"
#include "frontend/ops/converters.h"
#include "frontend/ops/quantization.h"
#include "frontend/ops/window.h"

namespace tessel::frontend {
namespace {

Value operand(Node& n, size_t first) {
  return centred(n.input(first), n.optional(first + 2)) * f32(n.input(first + 1));
}

Value requantized(Node& n, Value y, size_t scale) {
  const Value zero = n.optional(scale + 1);
  return quantized(y / f32(n.input(scale)), zero, zero ? zero.dtype() : n.input().dtype());
}

Value qlinear_matmul(Node& n) {
  const Value a = n.input(0);
  const Value sums = product(centred(a, spread(n.optional(2), a, -2)), centred(n.input(3), n.optional(5)));
  return requantized(n, sums * (f32(spread(n.input(1), a, -2)) * f32(n.input(4))), 6);
}

Value qlinear_conv(Node& n) {
  const Value weight = centred(n.input(3), spread(n.optional(5), n.input(3), 0));
  const Value sums = convolve(n, centred(n.input(0), n.optional(2)), weight, f32(n.optional(8)));
  return requantized(n, sums * (n.input(1) * spread(n.input(4), sums, 1)), 6);
}

Value qlinear_gemm(Node& n) {
  const auto oriented = [&](size_t i, std::string_view flag) {
    return n.flag(flag) ? swap_axes(n.input(i), 0, 1) : n.input(i);
  };
  const Value sums =
      matmul(centred(oriented(0, "transA"), n.optional(2)), centred(oriented(3, "transB"), n.optional(5)));
  const Value y = plus(sums, f32(n.optional(6))) * (n.input(1) * n.input(4) * n.real("alpha", 1));
  return n.optional(7) ? requantized(n, y, 7) : y;
}

Value qlinear_global_average_pool(Node& n) {
  const Value x = operand(n, 0);
  require(x.rank() >= 3, "{} has no spatial axes", x.type());
  const int64_t first = n.flag("channels_last") ? 1 : 2;
  return requantized(n, reduce(ops::reduce_mean, x, int_range(first, first + x.rank() - 2)), 3);
}

Value qlinear_average_pool(Node& n) {
  const Value x = operand(n, 0);
  return requantized(
      n, n.flag("channels_last") ? move_axis(average_pool(n, move_axis(x, -1, 1)), 1, -1) : average_pool(n, x), 3);
}

Value qlinear_concat(Node& n) {
  Values parts;
  for (size_t first = 2; first < n.items().size(); first += 3) parts.push_back(operand(n, first));
  return requantized(n, concat(parts, n.integer("axis")), 0);
}

Value qlinear_leaky_relu(Node& n) {
  return requantized(n, activation("LeakyRelu", {n.real("alpha", 0.01)})(operand(n, 0)), 3);
}

Value qlinear_softmax(Node& n) {
  const Value x = operand(n, 0);
  const int64_t axis = n.axis(x.rank(), -1);
  return requantized(
      n, reshape(softmax(n.integer("opset") >= 13 ? x : regroup(x, axis, x.rank(), {-1}), axis), x.shape()), 3);
}

}  // namespace

Converters qlinear_converters() {
  return {
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"com.microsoft.QGemm", qlinear_gemm},
      {"com.microsoft.QLinearAdd", [](Node& n) { return requantized(n, operand(n, 0) + operand(n, 3), 6); }},
      {"com.microsoft.QLinearAveragePool", qlinear_average_pool},
      {"com.microsoft.QLinearConcat", qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", qlinear_global_average_pool},
      {"com.microsoft.QLinearLeakyRelu", qlinear_leaky_relu},
      {"com.microsoft.QLinearMul", [](Node& n) { return requantized(n, operand(n, 0) * operand(n, 3), 6); }},
      {"com.microsoft.QLinearSigmoid", [](Node& n) { return requantized(n, emit(ops::sigmoid, {operand(n, 0)}), 3); }},
      {"com.microsoft.QLinearSoftmax", qlinear_softmax},
      {"com.microsoft.QLinearWhere",
       [](Node& n) { return requantized(n, where(n.input(), operand(n, 1), operand(n, 4)), 7); }},
  };
}

}  // namespace tessel::frontend
