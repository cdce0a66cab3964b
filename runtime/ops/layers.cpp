#include "runtime/ops/layers.h"

#include "runtime/kernels/formula.h"

namespace tessel {

void check_layer(const OpCall& call, OperandTypes operands, int64_t outputs) {
  const TensorType& x = *operands[0];
  require(x.dtype != DType::Bool, "cannot multiply {}", x);
  require_same_kind(x, *operands[1]);
  if (const TensorType* bias = operands.size() > 2 ? operands[2] : nullptr) {
    require_same_kind(x, *bias);
    require(bias->elements() == outputs, "the bias must have {} elements, but is {}", outputs, *bias);
  }
  if (const OpType name = call.attrs[attr::activation]) {
    const Formula& activation = formula(name);
    require(activation.operands == 1 && activation.takes(x.dtype) && !activation.has(formula_table::kPredicate),
            "'{}' is not an activation for {}", name, x);
  }
}

OpSemantics layer_op(OpType name, Types (*infer)(const OpCall&, OperandTypes), LayerKernel kernel) {
  const auto make_kernel = [kernel](bool keep) -> Kernel {
    return [kernel, keep, kept = Kept()](const OpCall& call, TensorSpan operands, TensorSpan results) mutable {
      const Tensor bias = operands.size() > 2 ? operands[2] : Tensor();
      kernel(call,
             {operands[0], operands[1], bias, call.attrs[attr::activation], keep ? &kept : nullptr, Bf16Sums::of(call)},
             results[0]);
    };
  };
  return {
      .op = name, .infer = infer, .run = make_kernel(false), .padding = &padding::kProduct, .prepare = [make_kernel] {
        return make_kernel(true);
      }};
}

}  // namespace tessel
