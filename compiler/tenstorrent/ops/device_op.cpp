#include "compiler/tenstorrent/ops/device_op.h"

#include <unordered_map>

#include "compiler/tenstorrent/ops/records.h"

namespace tessel {

std::span<const DeviceOp> all_device_ops() {
  static const std::vector<DeviceOp> records = [] {
    using namespace rules;
    std::vector<DeviceOp> all;
    for (const auto family :
         {structure_ops, movement_ops, elementwise_ops, row_ops, product_ops, window_ops, attention_ops, cache_ops})
      all.append_range(family());
    return all;
  }();
  return records;
}

const DeviceOp* find_device_op(OpType op) {
  static const auto by_op = [] {
    std::unordered_map<OpType, const DeviceOp*> all;
    for (const DeviceOp& record : all_device_ops()) all[record.op] = &record;
    return all;
  }();
  const auto found = by_op.find(op);
  return found == by_op.end() ? nullptr : found->second;
}

void prepare_calls(Module& module) {
  const Device device = find_device(module.options.target, module.options.device);
  for (const Function& function : module.entries)
    for (Op* op : function.all_ops())
      if (const DeviceOp* record = find_device_op(op->def); record && record->prepare && op->touches_device())
        record->prepare(*op, device);
}

}  // namespace tessel
