// Pairs of device ops that one TTNN call does.

#include "compiler/tenstorrent/lower/copies.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"

namespace tessel {
namespace {

/// The device op behind the operand, if nothing else reads its result.
Op* sole_producer(const Op& op, OpType name) {
  const Value x = op.operand(0);
  return x.layout().on_device() && x.only_user() && x.dtype() == op.result().dtype() ? x.defined_by(name) : nullptr;
}

Value activation_into_add(Op& op) {
  const Op* add = sole_producer(op, ops::add);
  if (!add || add->attrs.has(attr::activation) || !is_float(op.result().dtype())) return {};
  return emit_on_device({add->def, add->attrs.with({attr::activation, op.def})}, add->operands(), op.result().dtype())
      .result();
}

Value concat_heads_into_attention(Op& op) {
  const Op* sdpa = sole_producer(op, ops::sdpa);
  if (!sdpa || sdpa->attrs.has(attr::concat_heads) || sdpa->operand(ops::sdpa.position)) return {};
  const DType dtype = op.result().dtype();
  const OpCall call{sdpa->def, sdpa->attrs.with({attr::concat_heads, 1}), sdpa->compute};
  const Value joined = emit_on_device(call, sdpa->operands(), dtype).result();
  return emit_on_device({ops::reshape, {{attr::shape, op.result().shape()}}}, {joined}, dtype).result();
}

}  // namespace

Rules device_fusion_rules() {
  return {
      {"activation-into-add", ops::relu, activation_into_add},
      {"activation-into-add", ops::relu6, activation_into_add},
      {"concat-heads-into-attention", ops::concat_heads, concat_heads_into_attention},
  };
}

}  // namespace tessel
