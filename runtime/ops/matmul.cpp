#include "runtime/ops/layers.h"

namespace tessel {
namespace {

/// Returns the number of columns of the product.
int64_t check_product(const OpCall& call, OperandTypes operands, bool transposed) {
  const TensorType &a = *operands[0], &b = *operands[1];
  const int64_t depth = b.dim(transposed ? -1 : -2), columns = b.dim(transposed ? -2 : -1);
  require(a.dim(-1) == depth, "cannot multiply {} by {}{}: inner sizes {} and {} differ", a, b,
          transposed ? " transposed" : "", a.dim(-1), depth);
  check_layer(call, operands, columns);
  return columns;
}

Types infer_matmul(const OpCall& call, OperandTypes operands) {
  const TensorType &a = *operands[0], &b = *operands[1];
  require(a.rank() >= 2 && b.rank() >= 2, "cannot multiply {} by {}: both need rank 2 or more", a, b);
  const int64_t columns = check_product(call, operands, call.attrs[attr::transpose_b]);
  const auto batch = [](const TensorType& type) { return Shape(type.shape.begin(), type.shape.end() - 2); };
  Shape shape = with_context([&] { return fmt::format("cannot multiply {} by {}", a, b); },
                             [&] { return broadcast_shapes(batch(a), batch(b)); });
  shape.insert(shape.end(), {a.dim(-2), columns});
  return {{a.dtype, std::move(shape)}};
}

void run_matmul(const OpCall& call, const Layer& layer, const Tensor& result) {
  matmul(layer, call.attrs[attr::transpose_b], result);
}

Types infer_linear(const OpCall& call, OperandTypes operands) {
  require(operands[0]->rank() >= 1, "cannot multiply the scalar {} by a matrix", *operands[0]);
  require_rank(*operands[1], 2, "the weight");
  return {resized(*operands[0], operands[0]->rank() - 1, check_product(call, operands, false))};
}

void run_linear(const OpCall&, const Layer& layer, const Tensor& result) {
  Layer flat = layer;
  const int64_t rows = result.elements() / result.dim(-1);
  flat.x = layer.x.view({rows, layer.x.dim(-1)});
  matmul(flat, false, result.view({rows, result.dim(-1)}));
}

}  // namespace

void add_matmul_ops(std::vector<OpSemantics>& all) {
  all.push_back(layer_op(ops::matmul, infer_matmul, run_matmul));
  all.push_back(layer_op(ops::linear, infer_linear, run_linear));
}

}  // namespace tessel
