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

}  // namespace tessel
