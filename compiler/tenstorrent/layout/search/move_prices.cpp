#include "compiler/tenstorrent/layout/search/move_prices.h"

namespace tessel::search {

const MovePrice& MovePrices::of(size_t slot, const Layout& from, const Layout& to) {
  const auto [known, is_new] = known_.try_emplace(LayoutHash()(to, LayoutHash()(from, slot)));
  MovePrice& price = known->second;
  if (!is_new) return price;
  static const OpCall kMove{ops::move};
  const Device& device = machine_.device;
  TensorType source = price.result = *slots_[slot].type;
  source.layout = from;
  price.result.layout = to;
  const std::array<const TensorType*, 1> operands{&source};
  const DeviceCall call{device, kMove, operands, {&price.result, 1}, kMove.config};
  price.needs = judge(call);
  price.ns = price.needs.legal() ? nanoseconds(cost_of(machine_, call, false).us()) : kNever;
  auto l1_bytes = [&](const TensorType& type) {
    return type.layout.buffer == Buffer::L1 ? bank_bytes(type, device) : 0;
  };
  price.large = price.needs.legal() && l1_bytes(source) + l1_bytes(price.result) > device.l1_usable_bytes() / 2;
  return price;
}

int64_t MovePrices::spill_ns(size_t slot) {
  const Layout& layout = slots_[slot].type->layout;
  return of(slot, interleaved(layout, Buffer::L1), interleaved(layout, Buffer::Dram)).ns;
}

}  // namespace tessel::search
