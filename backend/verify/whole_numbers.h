#pragma once

#include <unordered_map>
#include <unordered_set>

#include "runtime/program/session.h"

namespace tessel {

/// Finds the elements of float tensors that the model makes as whole numbers, such as class numbers beside boxes. It
/// goes by how they are made, as a Relu's zeros and a Clip's bounds are whole only by chance.
class WholeNumbers {
 public:
  WholeNumbers(const Program& program, const Entry& entry, const NamedTensors& inputs);

  /// Is given each result of a run of the entry, in order.
  void observe(const Instruction& op, ValueId id, const Tensor& tensor);

  /// f32, of the value's shape, and positive where it is such a number. Absent if it has none.
  Tensor marks(ValueId id) const;

 private:
  Tensor marks_of_result(const Instruction& op, const Shape& shape) const;
  /// The op's result if its float operands are replaced by their marks.
  Tensor moved_marks(const Instruction& op) const;
  Tensor marks_of_operand(ValueId id) const;
  void remember(ValueId id, const Tensor& tensor);

  const Entry& entry_;
  std::unordered_set<ValueId> constants_;
  std::unordered_map<ValueId, Tensor> values_;  // of indices, conditions and small constants
  std::unordered_map<ValueId, Tensor> marks_;
};

}  // namespace tessel
