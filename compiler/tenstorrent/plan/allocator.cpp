#include "compiler/tenstorrent/plan/allocator.h"

#include <algorithm>

namespace tessel {

L1Allocator::L1Allocator(const Device& device, double budget)
    : device_(&device), floor_(device.l1_top() - static_cast<int64_t>(budget * device.l1_usable_bytes())) {}

std::optional<int64_t> L1Allocator::allocate(int64_t bytes) {
  bytes = round_up(bytes, device_->dram_alignment);
  int64_t ceiling = device_->l1_top();
  auto below = live_.begin();
  for (; below != live_.end() && ceiling - bytes < below->address + below->bytes; ++below) ceiling = below->address;
  if (ceiling - bytes < floor_) return std::nullopt;
  return live_.insert(below, {ceiling - bytes, bytes, 1})->address;
}

void L1Allocator::release(int64_t address) {
  const auto found = std::ranges::find(live_, address, &Allocation::address);
  if (--found->references == 0) live_.erase(found);
}

std::optional<Ints> L1Allocator::launch(const Verdict& verdict, std::span<const TensorType> results,
                                        int64_t operand_address) {
  L1Allocator next = *this;
  const auto temporary = verdict.temporary_bytes > 0 ? next.allocate(verdict.temporary_bytes) : std::nullopt;
  if (verdict.temporary_bytes > 0 && !temporary) return std::nullopt;
  Ints addresses(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].layout.buffer != Buffer::L1) continue;
    const auto address = verdict.view ? operand_address : next.allocate(bank_bytes(results[i], *device_));
    if (!address) return std::nullopt;
    if (verdict.view) ++std::ranges::find(next.live_, *address, &Allocation::address)->references;
    addresses[i] = *address;
  }
  const int64_t lowest = next.live_.empty() ? device_->l1_top() : next.live_.back().address;
  if (device_->l1_reserved_bytes + verdict.scratch_bytes > lowest) return std::nullopt;
  if (temporary) next.release(*temporary);
  *this = std::move(next);
  return addresses;
}

}  // namespace tessel
