#include "compiler/ir/constants.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace tessel {
namespace {

bool can_be_constant(const Op* op) { return op && semantics(op->def).run && !op->has(OpDef::kStateful); }

/// The weight of `value`, given those of its op's operands.
Weight apply(Value value, std::vector<Weight> operands) {
  const Op& op = *value.op();
  if (op.results().size() == 1) return computed_weight(op, std::move(operands));
  // A weight has one result, so these ops are evaluated now, which only small ones may be.
  Tensors tensors;
  for (const Weight& operand : operands) {
    if (operand && operand->type.elements() > kSmallElements) return nullptr;
    tensors.push_back(operand ? read_weight(operand) : Tensor());
  }
  return inline_weight(evaluate(op, tensors)[std::ranges::find(op.results(), value) - op.results().begin()]);
}

}  // namespace

Weight ConstantFinder::find(Value root) {
  // An explicit stack, since a model is deeper than the call stack may be.
  Values pending{root};
  while (!pending.empty()) {
    const Value value = pending.back();
    if (known_.contains(value) || !can_be_constant(value.op())) {
      known_.try_emplace(value, value.weight());
      pending.pop_back();
      continue;
    }
    std::vector<Weight> operands;
    for (Value operand : value.op()->operands()) {
      auto found = known_.find(operand);
      if (operand && found == known_.end()) {
        pending.push_back(operand);
        break;
      }
      if (operand && !found->second) {
        known_[value] = nullptr;
        break;
      }
      operands.push_back(operand ? found->second : nullptr);
    }
    if (operands.size() == value.op()->operands().size())
      known_[value] =
          with_context([&] { return describe(*value.op()); }, [&] { return apply(value, std::move(operands)); });
  }
  return known_[root];
}

std::optional<double> scalar_value(Value value) {
  const Weight weight = value.weight();
  if (!weight || value.elements() == 0 || value.elements() > kSmallElements) return std::nullopt;
  const Tensor tensor = read_weight(weight);
  const std::byte* data = tensor.data();
  if (!std::equal(data + element_bytes(tensor.dtype()), data + tensor.bytes(), data)) return std::nullopt;
  return tensor.view({}).reals()[0];
}

}  // namespace tessel
