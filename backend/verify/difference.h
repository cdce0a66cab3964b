#pragma once

#include "runtime/core/tensor.h"

namespace tessel {

/// How far a tensor is from the one that was expected. Whole numbers are counted apart from the other elements, so that
/// large ones cannot hide an error beside them.
struct Difference {
  /// The norm of the difference over the norm of what was expected, and infinite where only one side is finite.
  /// Values that are far smaller than the rest have such an error of their own, which counts if it is larger.
  double error = 0;
  int64_t reals = 0;  // the elements that are no whole numbers
  int64_t small = 0;  // how many of them `error` is over, unless it is over all
  int64_t wholes = 0;
  int64_t wrong_wholes = 0;

  bool within(double tolerance) const { return error <= tolerance && wrong_wholes == 0; }
  /// Both measures in one, to rank differences by.
  double size() const { return error + (wrong_wholes > 0 ? static_cast<double>(wrong_wholes) / wholes : 0); }
};

/// Compares in storage order. Integers and bools are whole numbers, and so are the floats whose `marks` are positive
/// (whole_numbers.h).
Difference difference(const Tensor& actual, const Tensor& expected, const Tensor& marks = {});

/// Such as "relative error 0.2, beyond 0.05".
std::string describe(const Difference& difference, double tolerance);

}  // namespace tessel
