#include "runtime/card/device_memory.h"

#include "runtime/core/error.h"
#include "runtime/device/footprint.h"
#include "runtime/ops/describe.h"

namespace tessel {

DeviceMemory::DeviceMemory(Device device, const Entry& entry)
    : device_(std::move(device)), entry_(entry), allocations_(entry.values.size()) {}

void DeviceMemory::launch(const Instruction& op) {
  const bool is_view = op.attrs[attr::view] && !op.operands.empty() && op.operands[0] != kAbsent;
  for (ValueId id : op.results)
    allocations_[id] = is_view ? allocations_[op.operands[0]] : allocate(op, entry_.values[id]);

  const int64_t scratch_end = device_.l1_reserved_bytes + op.cost.scratch_bytes;
  require(scratch_end <= device_.l1_bytes, "the memory plan is broken: circular buffers end beyond L1, at {}",
          scratch_end);
  overwrite(device_.l1_reserved_bytes, scratch_end, "the circular buffers", op);

  for (ValueId id : op.operands)
    if (id != kAbsent) require_intact(id);
}

void DeviceMemory::free_after(const Instruction& op) {
  for (ValueId id : op.frees)
    if (allocations_[id]) allocations_[id]->fate = "freed after " + describe(op);
  std::erase_if(in_l1_, [](const Handle& allocation) { return !allocation->fate.empty(); });
}

void DeviceMemory::require_intact(ValueId id) const {
  if (const Handle& allocation = allocations_[id])
    require(allocation->fate.empty(), "the memory plan is broken: value {} is read, but was {}", id, allocation->fate);
}

void DeviceMemory::carry(std::span<const ValueId> from, std::span<const ValueId> to) {
  std::vector<Handle> carried;
  for (ValueId id : from) carried.push_back(allocations_[id]);
  for (size_t i = 0; i < to.size(); ++i) allocations_[to[i]] = std::move(carried[i]);
}

DeviceMemory::Handle DeviceMemory::allocate(const Instruction& op, const ValueInfo& value) {
  if (!value.type.layout.on_device()) return nullptr;
  if (value.type.layout.buffer != Buffer::L1 || !value.address) return std::make_shared<Allocation>();
  const int64_t begin = *value.address;
  const int64_t end = begin + bank_bytes(value.type, device_);
  require(begin >= device_.l1_reserved_bytes && end <= device_.l1_top(),
          "the memory plan is broken: a result lies at {} to {}, outside usable L1", begin, end);
  overwrite(begin, end, "the result", op);
  return in_l1_.emplace_back(std::make_shared<Allocation>(begin, end));
}

void DeviceMemory::overwrite(int64_t begin, int64_t end, std::string_view with, const Instruction& op) {
  for (const Handle& other : in_l1_)
    if (other->fate.empty() && std::max(begin, other->begin) < std::min(end, other->end))
      other->fate = fmt::format("overwritten by {} of {}", with, describe(op));
}

}  // namespace tessel
