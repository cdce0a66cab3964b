#pragma once

#include "compiler/ir/ir.h"
#include "compiler/tenstorrent/ops/legality.h"

namespace tessel {

/// Whether the device's rules apply to the op. A loop counts, since its body may use the device.
inline bool runs_on_device(const Op& op) { return op.body || op.touches_device(); }

/// A copy of an op's operand and result types, whose layouts can be varied without touching the IR.
class CallTypes {
 public:
  explicit CallTypes(const Op& op) {
    operands.reserve(op.operands().size());
    for (Value operand : op.operands()) {
      operands.push_back(operand ? operand.type() : TensorType());
      present_.push_back(operand ? &operands.back() : nullptr);
    }
    for (Value result : op.results()) results.push_back(result.type());
  }
  CallTypes(const CallTypes&) = delete;
  CallTypes& operator=(const CallTypes&) = delete;

  OperandTypes operand_types() const { return present_; }
  DeviceCall call(const Device& device, const OpCall& op, const ProgramConfig& config) const {
    return {device, op, present_, results, config};
  }

  Types operands;  // an absent one is a host scalar
  Types results;

 private:
  std::vector<const TensorType*> present_;
};

/// The verdict on an op as the IR has it.
inline Verdict judge(const Op& op, const Device& device) { return judge(CallTypes(op).call(device, op, op.config)); }

}  // namespace tessel
