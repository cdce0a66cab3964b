// The device's fused layers round to bf16 within. Where that would ruin a result, they become plain ops again.

#include "compiler/ops/build.h"
#include "compiler/passes/view.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/exactness.h"
#include "compiler/tenstorrent/lower/origins.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "runtime/core/convert.h"

namespace tessel {
namespace {

Value softmax_by_formula(const Op& op) {
  const Value x = op.operand(0);
  const Ints axes{op.attrs[attr::axis]};
  const Value powers = emit(ops::exp, {x - reduce(ops::reduce_max, x, axes)});
  return powers / reduce(ops::reduce_sum, powers, axes);
}

Value with_residual(const Op& norm) {
  return norm.operand(ops::layer_norm.residual) ? norm.operand(0) + norm.operand(ops::layer_norm.residual)
                                                : norm.operand(0);
}

Value norm_by_formula(const Op& op) {
  Value x = cast(with_residual(op), wide_dtype(op.result().dtype()));
  if (op.is(ops::layer_norm)) x = x - reduce(ops::reduce_mean, x, {-1});
  x = x * emit(ops::rsqrt, {reduce(ops::reduce_mean, x * x, {-1}) + op.attrs[attr::epsilon]});
  if (op.operand(1)) x = x * reshape(op.operand(1), {x.dim(-1)});
  if (op.operand(2)) x = x + reshape(op.operand(2), {x.dim(-1)});
  return cast(x, op.result().dtype());
}

Value spelled_out(Op& op, bool in_f32) {
  if (op.is(ops::softmax)) return softmax_by_formula(op);
  if (op.is(ops::layer_norm, ops::rms_norm)) return norm_by_formula(op);
  if (op.is(ops::rotary)) return rotary_by_halves(op);
  if (op.is(ops::split_heads)) return split_heads_by_slices(op);
  if (op.is(ops::concat_heads)) return reshape(swap_axes(op.operand(0), 1, 2), op.result().shape());
  const OpType activation = op.attrs[attr::activation];
  // TTNN would cut the sums short once more to add the bias.
  if (in_f32 && op.is(ops::linear) && op.operand(2)) {
    const Value sum = emit(ops::linear, {op.operand(0), op.operand(1)}) + reshape(op.operand(2), {op.result().dim(-1)});
    return !activation ? sum : emit(activation, {sum});
  }
  if (!activation) return {};
  return emit(activation, {emit(op.def, op.operands(), op.attrs.without(attr::activation))});
}

int64_t axis_of(const Op& op) { return op.attrs.get(attr::axis, op.result().rank() - 1); }

/// The convolution before a norm or a softmax, if adding a number to a channel of one of its images changes nothing.
Op* convolution_blind_to_offsets(const Op& norm) {
  Value x = norm.operand(0);
  const View view = View::trace(x);
  while (x.only_user() && is_movement(x.op())) x = x.op()->operand(0);
  Op* layer = x.only_user() && x == view.source ? x.defined_by(ops::conv) : nullptr;
  const auto axes = view.axes();
  if (!layer || !axes || norm.operand(ops::layer_norm.residual) || layer->attrs.has(attr::activation) ||
      pads_with_zeros(*layer))
    return nullptr;
  const auto is_spatial = [&](Factor factor) {
    return factor.size * factor.stride <= x.elements() / x.dim(0) / x.dim(1);
  };
  return std::ranges::all_of((*axes)[axis_of(norm)], is_spatial) ? layer : nullptr;
}

}  // namespace

void take_off_offsets(Function& function) {
  const Ranges ranges(function.body());
  const Origins origins(function.body(), ranges);
  std::vector<Op*> ops = function.body().ops();
  std::erase_if(ops, [&](const Op* op) {
    if (!op->is(ops::layer_norm, ops::softmax) || op->result().elements() == 0 || op->result().dtype() == DType::BF16)
      return true;
    if (origins.has_offsets_along(op->operand(0), axis_of(*op))) return false;
    const Origin &x = origins.of(op->operand(0)), &residual = op->operand(ops::layer_norm.residual)
                                                                  ? origins.of(op->operand(ops::layer_norm.residual))
                                                                  : x;
    const auto is_early = [](const Origin& origin) { return origin.raw || origin.depth == 0; };
    return !is_early(x) || !is_early(residual) || !(x.detailed || residual.detailed);
  });
  for (Op* op : ops) {
    // An image can lose its offsets before the convolution instead, which then stays on the device.
    if (Op* layer = convolution_blind_to_offsets(*op); layer && origins.of(layer->operand(0)).raw) {
      const Builder builder(*layer);
      const Value image = layer->operand(0);
      layer->set_operand(0, image - reduce(ops::reduce_mean, image, int_range(2, image.rank())));
      continue;
    }
    const Builder builder(*op);
    const Value x = with_residual(*op);
    const Value offset =
        op->is(ops::softmax) ? reduce(ops::reduce_max, x, {op->attrs[attr::axis]}) : reduce(ops::reduce_mean, x, {-1});
    op->result().replace_uses_with(
        emit(op->def, op->is(ops::softmax) ? Values{x - offset} : Values{x - offset, op->operand(1), op->operand(2)},
             op->attrs));
  }
}

std::unordered_set<const Op*> spell_out_layers(Function& function, const Precision& precision) {
  remove_dead_ops(function);
  std::unordered_set<const Op*> attention;
  for (Op* op : find_exactness(function.body(), Ranges(function.body()), precision).to_spell_out) {
    const Builder builder(*op);
    if (op->is(ops::sdpa))
      attention.insert(op);
    else if (const Value plain = spelled_out(*op, precision.wants_f32(*op)))
      op->result().replace_uses_with(plain);
  }
  return attention;
}

}  // namespace tessel
