#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "runtime/core/error.h"
#include "runtime/ops/op.h"

namespace tessel::testing {

using enum DType;
using Reals = std::vector<double>;

inline constexpr double kInf = INFINITY;
inline constexpr double kNan = NAN;
inline constexpr double kLowest = std::numeric_limits<float>::lowest();

inline Tensor reals(DType dtype, Shape shape, const Reals& values) {
  return Tensor::from_reals(dtype, std::move(shape), values);
}
inline Tensor reals(const Reals& values, DType dtype = F32) { return reals(dtype, {std::ssize(values)}, values); }
inline Tensor ints(DType dtype, Shape shape, const Ints& values) {
  return Tensor::from_ints(dtype, std::move(shape), values);
}
inline Tensor ints(const Ints& values, DType dtype = I64) { return ints(dtype, {std::ssize(values)}, values); }
/// 0, 1, 2, ...
inline Tensor counting(const Shape& shape, DType dtype = F32) {
  return ints(dtype, shape, int_range(0, element_count(shape)));
}

/// Seeded random numbers and tensors.
class Random {
 public:
  int64_t between(int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(engine_); }
  bool flip() { return between(0, 1) == 1; }
  Tensor tensor(const Shape& shape, DType dtype = F32, double least = -1, double most = 1) {
    Reals values(element_count(shape));
    for (double& value : values) value = std::uniform_real_distribution(least, most)(engine_);
    return reals(dtype, shape, values);
  }

 private:
  std::mt19937_64 engine_{1};
};

inline Tensors run_all(OpType op, const Tensors& operands, const Attributes& attrs = {}) {
  return evaluate({op, attrs}, operands);
}

inline Tensor run(OpType op, const Tensors& operands, const Attributes& attrs = {}) {
  return run_all(op, operands, attrs)[0];
}

/// The message with which the op fails.
inline std::string refusal(OpType op, const Tensors& operands, const Attributes& attrs = {}) {
  try {
    run_all(op, operands, attrs);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// Infinities and NaN must match exactly.
inline ::testing::AssertionResult near(const Tensor& tensor, const Reals& expected, double absolute = 0,
                                       double relative = 0) {
  const Reals actual = tensor.reals();
  if (actual.size() != expected.size())
    return ::testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  for (size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i], e = expected[i];
    if (std::isfinite(e) ? std::abs(a - e) <= absolute + relative * std::abs(e)
                         : a == e || (std::isnan(a) && std::isnan(e)))
      continue;
    return ::testing::AssertionFailure() << fmt::format("element {} is {}, not {}", i, a, e);
  }
  return ::testing::AssertionSuccess();
}

inline Ints position_of(int64_t flat, const Shape& shape) {
  Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) position[axis] = flat % shape[axis];
  return position;
}

/// The flat index of `position` in a tensor of `shape` that broadcasts to it.
inline int64_t flat_index(const Ints& position, const Shape& shape) {
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    flat = flat * shape[axis] + position[position.size() - shape.size() + axis] % shape[axis];
  return flat;
}

/// `element(position)` for each position in `shape`.
template <class Element>
Reals tabulate(const Shape& shape, Element element) {
  Reals values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = element(position_of(i, shape));
  return values;
}

/// A tensor's values by position, broadcasting.
struct Values {
  explicit Values(const Tensor& tensor) : shape(tensor.shape()), values(tensor ? tensor.reals() : Reals{}) {}
  double operator()(const Ints& position) const { return values[flat_index(position, shape)]; }

  Shape shape;
  Reals values;
};

}  // namespace tessel::testing
