#pragma once

#include "runtime/device/device.h"
#include "runtime/program/program.h"

namespace tessel {

/// Follows what one call of an entry does to a device's buffers. The executor keeps every tensor safe in host memory,
/// so this is what makes it fail where a card would read a freed or overwritten one.
class DeviceMemory {
 public:
  DeviceMemory(Device device, const Entry& entry);

  /// Places the instruction's circular buffers and results. Fails if they or anything earlier destroyed an operand.
  void launch(const Instruction& op);
  void free_after(const Instruction& op);
  void require_intact(ValueId id) const;
  /// Gives each value of `to` the allocation of its counterpart in `from`, all at once.
  void carry(std::span<const ValueId> from, std::span<const ValueId> to);

 private:
  /// The data of one or more values.
  struct Allocation {
    int64_t begin = 0;  // in each L1 bank; empty for other buffers
    int64_t end = 0;
    std::string fate;  // how its data was lost; empty while it is intact
  };
  using Handle = std::shared_ptr<Allocation>;

  Handle allocate(const Instruction& op, const ValueInfo& value);
  void overwrite(int64_t begin, int64_t end, std::string_view with, const Instruction& op);

  Device device_;
  const Entry& entry_;
  std::vector<Handle> allocations_;  // by value; null for host tensors and weights
  std::vector<Handle> in_l1_;
};

}  // namespace tessel
