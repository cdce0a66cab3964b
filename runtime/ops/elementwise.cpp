// Turns each row of elementwise_table.h into an op.

#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/kernels/formula.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

using enum formula_table::Trait;

/// How many operands at the front only count as zero or nonzero.
int truth_operands(const Formula& formula) { return formula.has(kTruths) ? formula.operands : formula.has(kCondition); }

void check_scalar(const OpCall& call, const TensorType& x, bool is_truth) {
  const double scalar = number_attribute(call, attr::scalar).reals()[0];
  require(is_truth || is_float(x.dtype) || scalar == std::trunc(scalar), "cannot combine {} with the fraction {}", x,
          scalar);
}

Types infer_formula(const Formula& formula, const OpCall& call, OperandTypes operands) {
  const int truths = truth_operands(formula);
  if (formula.operands == 2) {
    require(call.attrs.has(attr::scalar) != (operands[1] != nullptr), "{} needs either a second operand or a 'scalar'",
            formula.op);
    if (!operands[1]) check_scalar(call, *operands[0], truths > 0);
  }
  const OpType activation = call.attrs[attr::activation];
  require(!call.attrs.has(attr::activation) || (formula.op == ops::add && (activation.is(ops::relu, ops::relu6))),
          "only add takes an activation, which is relu or relu6");
  Shape shape;
  for (int i = 0; i < formula.operands && operands[i]; ++i) {
    shape = broadcast_shapes(shape, operands[i]->shape);
    if (i < truths) continue;
    require(formula.takes(operands[i]->dtype), "{} is not defined for {}", formula.op, *operands[i]);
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
    inputs[i] = operands[i] ? operands[i] : number_attribute(call, attr::scalar);
    const DType dtype = inputs[i].dtype();
    // Converting a float to another wide dtype could make it zero.
    if (i < truths && is_float(dtype) && wide_dtype(dtype) != wide) inputs[i] = inputs[i].to(DType::Bool);
  }
  if (!call.attrs.has(attr::activation)) return formula.apply(wide, inputs, result);
  const Tensor plain(wide, result.shape());
  formula.apply(wide, inputs, plain);
  convert(evaluate({call.attrs[attr::activation]}, {{plain}})[0], result);
}

Types infer_cast(const OpCall& call, OperandTypes operands) {
  call.attrs[attr::saturate];
  return {{call.attrs[attr::dtype], operands[0]->shape}};
}

void run_cast(const OpCall& call, TensorSpan operands, TensorSpan results) {
  convert(operands[0], results[0], call.attrs[attr::saturate] != 0);
}

}  // namespace

void add_elementwise_ops(std::vector<OpSemantics>& all) {
  for (const Formula& formula : all_formulas())
    all.push_back({
        .op = formula.op,
        .infer = [&formula](const OpCall& call,
                            OperandTypes operands) { return infer_formula(formula, call, operands); },
        .run = [&formula](const OpCall& call, TensorSpan operands,
                          TensorSpan results) { run_formula(formula, call, operands, results[0]); },
        .padding = formula.op == ops::div ? &padding::kQuotient
                   : formula.has(kTame)   ? &padding::kTame
                                          : &padding::kUnknown,
    });
  all.push_back({.op = ops::cast, .infer = infer_cast, .run = run_cast, .padding = &padding::kCast});
}

}  // namespace tessel
