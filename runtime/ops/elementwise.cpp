// Turns each row of elementwise_table.h into an op.

#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/kernels/formula.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

using enum Formula::Trait;

/// How many operands at the front only count as zero or nonzero.
int truth_operands(const Formula& formula) { return formula.has(kTruths) ? formula.operands : formula.has(kCondition); }

void check_scalar(const OpCall& call, const TensorType& x, bool is_truth) {
  const double scalar = number_attribute(call, "scalar").reals()[0];
  require(is_truth || is_float(x.dtype) || scalar == std::trunc(scalar), "cannot combine {} with the fraction {}", x,
          scalar);
}

Types infer_formula(const Formula& formula, const OpCall& call, OperandTypes operands) {
  const int truths = truth_operands(formula);
  if (formula.operands == 2) {
    require(call.attrs.has("scalar") != (operands[1] != nullptr), "{} needs either a second operand or a 'scalar'",
            formula.name);
    if (!operands[1]) check_scalar(call, *operands[0], truths > 0);
  }
  const std::string_view activation = call.attrs.text("activation", "");
  require(!call.attrs.has("activation") || (formula.name == "add" && (activation == "relu" || activation == "relu6")),
          "only add takes an activation, which is relu or relu6");
  Shape shape;
  for (int i = 0; i < formula.operands && operands[i]; ++i) {
    shape = broadcast_shapes(shape, operands[i]->shape);
    if (i < truths) continue;
    require(formula.takes(operands[i]->dtype), "{} is not defined for {}", formula.name, *operands[i]);
    require_same_kind(*operands[truths], *operands[i]);
  }
  return {{formula.has(kPredicate) ? DType::Bool : operands[truths]->dtype, std::move(shape)}};
}

void run_formula(const Formula& formula, const OpCall& call, TensorSpan operands, const Tensor& result) {
  const int truths = truth_operands(formula);
  DType wide = DType::F32;
  for (const Tensor& x : operands.subspan(truths))
    if (x && wide != DType::F64) wide = wide_dtype(x.dtype());

  Tensor inputs[3];
  for (int i = 0; i < formula.operands; ++i) {
    inputs[i] = operands[i] ? operands[i] : number_attribute(call, "scalar");
    const DType dtype = inputs[i].dtype();
    // Converting a float to another wide dtype could make it zero.
    if (i < truths && is_float(dtype) && wide_dtype(dtype) != wide) inputs[i] = inputs[i].to(DType::Bool);
  }
  if (!call.attrs.has("activation")) return formula.apply(wide, inputs, result);
  const Tensor plain(wide, result.shape());
  formula.apply(wide, inputs, plain);
  convert(evaluate({&op_def(call.attrs.text("activation"))}, {{plain}})[0], result);
}

Types infer_cast(const OpCall& call, OperandTypes operands) {
  call.attrs.integer("saturate", 1);
  return {{call.attrs.dtype("dtype"), operands[0]->shape}};
}

void run_cast(const OpCall& call, TensorSpan operands, TensorSpan results) {
  convert(operands[0], results[0], call.attrs.integer("saturate", 1) != 0);
}

}  // namespace

void add_elementwise_ops(std::vector<OpDef>& ops) {
  constexpr unsigned kTraits = OpDef::kElementwise | OpDef::kAnyResult;
  for (const Formula& formula : all_formulas())
    ops.push_back({
        .name = formula.name,
        .min_operands = formula.operands == 2 ? 1 : formula.operands,
        .max_operands = formula.operands,
        .traits = formula.has(kCommutes) ? kTraits | OpDef::kCommutative : kTraits,
        .ttnn = formula.ttnn,
        .infer = [&formula](const OpCall& call,
                            OperandTypes operands) { return infer_formula(formula, call, operands); },
        .run = [&formula](const OpCall& call, TensorSpan operands,
                          TensorSpan results) { run_formula(formula, call, operands, results[0]); },
    });
  ops.push_back({.name = "cast", .traits = kTraits, .infer = infer_cast, .run = run_cast});
}

}  // namespace tessel
