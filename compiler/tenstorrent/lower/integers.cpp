// What the ranges of integers allow the device to do.

#include "compiler/ops/build.h"
#include "compiler/passes/ranges.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"

namespace tessel {

void drop_needless_checks(Function& function) {
  const Ranges ranges(function.body());
  std::vector<Op*> checks = function.body().ops();
  std::erase_if(checks, [&](const Op* op) {
    return !op->is(ops::checked_index) || !ranges.indexes(op->operand(0), std::llround(ranges.of(op->operand(1)).low));
  });
  for (Op* op : checks) {
    const Builder builder(*op);
    op->result().replace_uses_with(emit(ops::mod, op->operands()));
  }
}

void clamp_compared_integers(Function& function) {
  const Ranges ranges(function.body());
  for (Op* op : function.body().ops()) {
    if (!op->is(ops::equal, ops::not_equal, ops::less, ops::less_equal, ops::greater, ops::greater_equal)) continue;
    for (const size_t i : {0, 1}) {
      const Value x = op->operand(i), other = op->operand(1 - i);
      if (!x || !other || x.dtype() != DType::I64 || x.elements() == op->result().elements()) continue;
      if (op->result().elements() <= kMaxHostElements || ranges.fits(x, DType::I32)) continue;
      const Interval bounds = ranges.of(other);
      if (magnitude(bounds) >= INT32_MAX) continue;
      const Builder builder(*op);
      op->set_operand(i, minimum(maximum(x, scalar_like(x, bounds.low - 1)), scalar_like(x, bounds.high + 1)));
    }
  }
}

}  // namespace tessel
