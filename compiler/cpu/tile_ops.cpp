#include "compiler/cpu/tile_ops.h"

#include "runtime/ops/families.h"

namespace tessel::cpu {
namespace {

void require_index(const TensorType& type) {
  require(type.dtype == DType::I64 && type.rank() == 0, "an index must be i64[], but is {}", type);
}

void check_access(const OpCall& call, OperandTypes operands, const Shape& tile) {
  require_index(*operands[1]);
  require(call.attrs[attr::strides].size() == tile.size(), "a tile of {} needs one stride for each axis",
          to_string(tile));
}

}  // namespace

Types infer_load(const OpCall& call, OperandTypes operands) {
  check_access(call, operands, call.attrs[attr::shape]);
  return {{operands[0]->dtype, call.attrs[attr::shape]}};
}

Types infer_store(const OpCall& call, OperandTypes operands) {
  const TensorType &tensor = *operands[ops::store.tensor], &tile = *operands[ops::store.tile];
  check_access(call, operands, tile.shape);
  require(tensor.dtype == tile.dtype, "cannot store {} in {}", tile, tensor);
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
  size_attribute(call, attr::size);
  return {*operands[0]};
}

Types infer_attend_block(const OpCall&, OperandTypes operands) {
  for (const TensorType* tile : operands.first(ops::attend_block.min_operands)) require_rank(*tile, 2, "a tile");
  return {*operands[ops::attend_block.max], *operands[ops::attend_block.sum], *operands[ops::attend_block.values]};
}

Types infer_same(const OpCall&, OperandTypes operands) { return {*operands[0]}; }

}  // namespace tessel::cpu
