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
  if (const std::string_view name = call.attrs.text("activation", ""); !name.empty()) {
    const Formula& activation = formula(name);
    require(activation.operands == 1 && activation.takes(x.dtype) && !activation.has(Formula::kPredicate),
            "'{}' is not an activation for {}", name, x);
  }
}

OpDef layer_op(std::string_view name, int max_operands, Types (*infer)(const OpCall&, OperandTypes),
               LayerKernel kernel) {
  const auto make_kernel = [kernel](bool keep) -> Kernel {
    return [kernel, keep, kept = Kept()](const OpCall& call, TensorSpan operands, TensorSpan results) mutable {
      const Tensor bias = operands.size() > 2 ? operands[2] : Tensor();
      kernel(call,
             {operands[0], operands[1], bias, call.attrs.text("activation", ""), keep ? &kept : nullptr,
              Bf16Sums::of(call)},
             results[0]);
    };
  };
  return {.name = name,
          .min_operands = 2,
          .max_operands = max_operands,
          .traits = OpDef::kAnyResult,
          .infer = infer,
          .run = make_kernel(false),
          .prepare = [make_kernel] { return make_kernel(true); }};
}

}  // namespace tessel
