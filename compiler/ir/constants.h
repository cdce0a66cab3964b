#pragma once

// Questions about values that do not depend on any input.

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace tessel {

/// Sees through ops whose operands are all constant, whether or not they have been folded. Remembers its answers.
class ConstantFinder {
 public:
  /// The value as a weight, or null if it depends on an input or on state. Reads nothing large.
  Weight find(Value value);

 private:
  std::unordered_map<Value, Weight> known_;
};

/// The number in a constant of one element, or in a small one whose elements are all equal.
std::optional<double> scalar_value(Value value);

}  // namespace tessel
