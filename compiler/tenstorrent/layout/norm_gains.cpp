#include "compiler/tenstorrent/layout/norm_gains.h"

#include "compiler/ir/builder.h"
#include "runtime/kernels/card_rounding.h"

namespace tessel {

void offset_norm_gains(Function& function) {
  for (Op* op : function.all_ops()) {
    const Value weight = op->operand(1);
    if (op->config.kind != "ShardedNorm" || !weight || !weight.weight()) continue;
    // The factor is less than a step of bf16, so it counts only before the weight is rounded.
    const auto* rounding = std::get_if<Computation>(&weight.weight()->content);
    const double gain = norm_gain(*op, op->operand(0).dim(-1));
    if (gain == 1 || !rounding || !rounding->call.is(ops::saturate)) continue;
    const OpCall scale{ops::mul, {{attr::scalar, 1 / gain}, {attr::dtype, weight.dtype()}}};
    const Value scaled = Builder(*op).constant(computed_weight(scale, rounding->operands));
    scaled.set_layout(weight.layout());
    scaled.set_padding(weight.type().padding);
    op->set_operand(1, scaled);
    if (weight.users().empty()) weight.op()->erase();
  }
}

}  // namespace tessel
