#include "runtime/core/convert.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/formula.h"
#include "runtime/kernels/rows.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

Types infer_norm(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  require_float(x, "the input");
  require(x.rank() >= 1, "cannot normalise the scalar {}", x);
  call.attrs[attr::epsilon];
  for (const auto& [type, role] : {std::pair{operands[1], "the weight"}, std::pair{operands[2], "the bias"}}) {
    if (!type) continue;
    require_float(*type, role);
    require(type->elements() == x.dim(-1), "{} for {} must have {} elements, but is {}", role, x, x.dim(-1), *type);
  }
  if (const TensorType* residual = operands[ops::layer_norm.residual]) {
    require_float(*residual, "the residual");
    require(broadcasts_to(residual->shape, x.shape), "the residual {} does not broadcast to {}", *residual, x);
  }
  return {x};
}

void run_norm(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const Tensor &weight = operands[1], &bias = operands[2], &residual = operands[ops::layer_norm.residual],
               &result = results[0];
  if (residual) formula(ops::add).apply(result.dtype(), std::array{operands[0], residual}, result);
  const Tensor& x = residual ? result : operands[0];
  const int64_t width = x.dim(-1);
  const double epsilon = call.attrs[attr::epsilon];
  const bool centered = call.is(ops::layer_norm);
  visit_wide_float(x.dtype(), [&]<class T>() {
    const auto normalize = row_kernels<T>().normalize;
    parallel_for(x.elements() / width, 2 * width, [&](int64_t first, int64_t last) {
      for (int64_t at = first * width; at < last * width; at += width)
        normalize(x.data<T>() + at, weight.data<T>(), bias.data<T>(), epsilon, centered, result.data<T>() + at, width);
    });
  });
}

}  // namespace

void add_norm_ops(std::vector<OpSemantics>& all) {
  for (const OpType name : OpTypes{ops::layer_norm, ops::rms_norm})
    all.push_back({.op = name, .infer = infer_norm, .run = run_norm, .padding = &padding::kNorm});
}

}  // namespace tessel
