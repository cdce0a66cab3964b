// A generated kernel, and the ops on tiles that its body is written with. Only the code generator gives them meaning.

#include "runtime/ops/families.h"

namespace tessel {
namespace {

void require_index(const TensorType& type) {
  require(type.dtype == DType::I64 && type.rank() == 0, "an index must be i64[], but is {}", type);
}

void check_access(const OpCall& call, OperandTypes operands, const Shape& tile) {
  require_index(*operands[1]);
  require(call.attrs.ints("strides").size() == tile.size(), "a tile of {} needs one stride for each axis",
          to_string(tile));
}

Types infer_kernel(const OpCall& call, OperandTypes) {
  size_attribute(call, "tasks", 1);
  call.attrs.text("kind");
  return {{call.attrs.dtype("dtype"), call.attrs.ints("shape")}};
}

Types infer_load(const OpCall& call, OperandTypes operands) {
  check_access(call, operands, call.attrs.ints("shape"));
  return {{operands[0]->dtype, call.attrs.ints("shape")}};
}

Types infer_store(const OpCall& call, OperandTypes operands) {
  check_access(call, operands, operands[2]->shape);
  require(operands[0]->dtype == operands[2]->dtype, "cannot store {} in {}", *operands[2], *operands[0]);
  return {};
}

Types infer_dot(const OpCall&, OperandTypes operands) {
  const TensorType &a = *operands[0], &b = *operands[1];
  require_float(a, "the left tile");
  require_float(b, "the right tile");
  require(a.rank() >= 2 && b.rank() >= a.rank() && std::equal(a.shape.begin() + 1, a.shape.end(), b.shape.begin()),
          "cannot contract {} with {}", a, b);
  Shape shape{a.dim(0)};
  shape.insert(shape.end(), b.shape.begin() + a.rank() - 1, b.shape.end());
  return {{DType::F32, std::move(shape)}};
}

Types infer_check_index(const OpCall& call, OperandTypes operands) {
  require_index(*operands[0]);
  size_attribute(call, "size");
  return {*operands[0]};
}

Types infer_attend_block(const OpCall& call, OperandTypes operands) {
  call.attrs.real("softcap", 0);
  for (const TensorType* tile : operands.first(6)) require_rank(*tile, 2, "a tile");
  return {*operands[3], *operands[4], *operands[5]};
}

Types infer_same(const OpCall&, OperandTypes operands) { return {*operands[0]}; }

}  // namespace

void add_tile_ops(std::vector<OpDef>& ops) {
  ops.push_back({.name = "kernel", .min_operands = 0, .max_operands = OpDef::kVariadic, .infer = infer_kernel});
  ops.push_back({.name = "load", .min_operands = 2, .max_operands = 2, .infer = infer_load});
  ops.push_back({.name = "store", .min_operands = 3, .max_operands = 3, .infer = infer_store});
  ops.push_back({.name = "pack", .max_operands = 2, .infer = infer_same});
  ops.push_back({.name = "dot", .min_operands = 2, .max_operands = 3, .infer = infer_dot});
  ops.push_back({.name = "exp2", .traits = OpDef::kElementwise, .infer = infer_same});
  ops.push_back({.name = "check_index", .infer = infer_check_index});
  ops.push_back({.name = "attend_block", .min_operands = 6, .max_operands = 11, .infer = infer_attend_block});
}

}  // namespace tessel
