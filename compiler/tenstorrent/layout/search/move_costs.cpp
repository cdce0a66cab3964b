#include "compiler/tenstorrent/layout/search/move_costs.h"

namespace tessel::search {

const MoveCost& MoveCosts::of(size_t value, const Layout& from, const Layout& to) {
  const auto [known, is_new] = known_.try_emplace(LayoutHash()(to, LayoutHash()(from, value)));
  MoveCost& cost = known->second;
  if (!is_new) return cost;
  static const OpCall kMove{ops::move};
  const Device& device = machine_.device;
  TensorType source = cost.result = *values_[value].type;
  source.layout = from;
  cost.result.layout = to;
  const std::array<const TensorType*, 1> operands{&source};
  const DeviceCall call{device, kMove, operands, {&cost.result, 1}, kMove.config};
  cost.needs = judge(call);
  cost.ns = cost.needs.legal() ? nanoseconds(cost_of(machine_, call, false).us()) : kInfiniteNs;
  auto l1_bytes = [&](const TensorType& type) {
    return type.layout.buffer == Buffer::L1 ? bank_bytes(type, device) : 0;
  };
  cost.large = cost.needs.legal() && l1_bytes(source) + l1_bytes(cost.result) > device.l1_usable_bytes() / 2;
  return cost;
}

int64_t MoveCosts::spill_ns(size_t value) {
  const Layout& layout = values_[value].type->layout;
  return of(value, interleaved(layout, Buffer::L1), interleaved(layout, Buffer::Dram)).ns;
}

}  // namespace tessel::search
