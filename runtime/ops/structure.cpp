// The ops that give a program its structure. They have no kernels: the executor carries them out itself.

#include "runtime/ops/families.h"

namespace tessel {
namespace {

Types infer_load_state(const OpCall& call, OperandTypes) {
  require(!call.attrs[attr::name].empty(), "a state needs a name");
  return {{call.attrs[attr::dtype], call.attrs[attr::shape]}};
}

Types infer_store_state(const OpCall& call, OperandTypes) {
  require(!call.attrs[attr::name].empty(), "a state needs a name");
  return {};
}

Types infer_for(const OpCall&, OperandTypes operands) {
  const TensorType& count = *operands[0];
  require(is_integer(count.dtype) && count.elements() == 1, "a loop's count must be one integer, but is {}", count);
  Types carried;
  for (const TensorType* type : operands.subspan(1)) carried.push_back(*type);
  return carried;
}

Types infer_kernel(const OpCall& call, OperandTypes) {
  size_attribute(call, attr::tasks, 1);
  call.attrs[attr::kind];
  return {{call.attrs[attr::dtype], call.attrs[attr::shape]}};
}

}  // namespace

void add_structure_ops(std::vector<OpSemantics>& all) {
  all.push_back({.op = ops::constant, .padding = &padding::kAsDeclared});
  all.push_back({.op = ops::load_state, .infer = infer_load_state});
  all.push_back({.op = ops::store_state, .infer = infer_store_state});
  all.push_back({.op = ops::kernel, .infer = infer_kernel});
  all.push_back({.op = ops::for_, .infer = infer_for});
  all.push_back({.op = ops::return_, .infer = [](const OpCall&, OperandTypes) { return Types{}; }});
}

}  // namespace tessel
