#pragma once

// Compares two programs that should compute the same.

#include "runtime/program/session.h"

namespace tessel {

/// For floats, the norm of the difference over the norm of `expected`, and infinite where only one side is finite. For
/// other dtypes, the share of elements that differ.
double relative_error(const Tensor& actual, const Tensor& expected);

struct Departure {
  std::string node;
  double error = 0;
};

/// The first ONNX node whose result in `candidate` is beyond the tolerance for good. A pass may move a scale or a
/// transpose across a node, so one that feeds a result which agrees again is not blamed.
std::optional<Departure> first_departure(const std::shared_ptr<const Program>& reference,
                                         const std::shared_ptr<const Program>& candidate, const NamedTensors& inputs,
                                         double tolerance);

}  // namespace tessel
