#include "compiler/ir/pattern.h"
#include "compiler/ops/build.h"
#include "compiler/passes/fuse/rules.h"

namespace tessel {
namespace {

const Pattern x = Pattern::variable(0), cosine = Pattern::variable(1), sine = Pattern::variable(2),
              front = Pattern::variable(3), back = Pattern::variable(4), turned = Pattern::variable(5);

bool is_half(Value part, Value whole, int64_t which) {
  const int64_t half = whole.dim(-1) / 2;
  return whole.dim(-1) % 2 == 0 &&
         part.op()->attrs == Attributes{{"axis", whole.rank() - 1}, {"start", which * half}, {"size", half}};
}

Value rotary(const Match& m) {
  auto is_table = [&](Value table) { return table.rank() > 0 && table.dim(-1) == m[x].dim(-1); };
  if (!is_float(m[x].dtype()) || m.root().type() != m[x].type() || !is_table(m[cosine]) || !is_table(m[sine]) ||
      !is_half(m[front], m[x], 0) || !is_half(m[back], m[x], 1) || m[turned].shape() != m[x].shape())
    return {};
  return emit("rotary", {m[x], m[cosine], m[sine]});
}

}  // namespace

Rules rotary_rules() {
  const Pattern half_turn = op("concat", op("neg", back.is(op("slice", x))), front.is(op("slice", x)));
  return {rule("rotary", x * cosine + turned.is(half_turn) * sine, rotary)};
}

}  // namespace tessel
