// The ops that give a program its structure. They have no kernels: the executor carries them out itself.

#include "runtime/ops/families.h"

namespace tessel {
namespace {

Types infer_load_state(const OpCall& call, OperandTypes) {
  require(!call.attrs.text("name").empty(), "a state needs a name");
  return {{call.attrs.dtype("dtype"), call.attrs.ints("shape")}};
}

Types infer_store_state(const OpCall& call, OperandTypes) {
  require(!call.attrs.text("name").empty(), "a state needs a name");
  return {};
}

Types infer_for(const OpCall&, OperandTypes operands) {
  const TensorType& count = *operands[0];
  require(is_integer(count.dtype) && count.elements() == 1, "a loop's count must be one integer, but is {}", count);
  Types carried;
  for (const TensorType* type : operands.subspan(1)) carried.push_back(*type);
  return carried;
}

}  // namespace

void add_structure_ops(std::vector<OpDef>& ops) {
  ops.push_back({.name = "constant", .min_operands = 0, .max_operands = 0});
  ops.push_back({.name = "load_state",
                 .min_operands = 0,
                 .max_operands = 0,
                 .traits = OpDef::kStateful,
                 .infer = infer_load_state});
  ops.push_back({.name = "store_state", .traits = OpDef::kStateful, .infer = infer_store_state});
  ops.push_back({.name = "for", .max_operands = OpDef::kVariadic, .infer = infer_for});
  ops.push_back(
      {.name = "return", .min_operands = 0, .max_operands = OpDef::kVariadic, .infer = [](const OpCall&, OperandTypes) {
         return Types{};
       }});
}

}  // namespace tessel
