// Constants, states and loops, and the transfers between the host and the device's DRAM.

#include "compiler/tenstorrent/ops/records.h"

namespace tessel::rules {
namespace {

DeviceOp in_dram(OpType op, costs::Formula* cost, bool converts = false, std::string_view call = {}) {
  return {.op = op,
          .converts = converts,
          .operands = Dram,
          .results = Dram,
          .pages = Pages::Either,
          .legal = op == ops::for_ ? needs_all_l1 : [](const DeviceCall&) { return Verdict(); },
          .cost = cost,
          .call = call};
}

}  // namespace

DeviceOps structure_ops() {
  return {
      in_dram(ops::constant, costs::nothing),
      in_dram(ops::load_state, costs::nothing),
      in_dram(ops::store_state, costs::nothing),
      in_dram(ops::for_, costs::stream, true),
      in_dram(ops::to_device, costs::transfer, true,
              "card.to_device({0}, {dtype}, {layout}, bound={bound}, padding={tile_padding})"),
      in_dram(ops::to_host, costs::transfer, true, "card.to_host({0}, {numpy_dtype})"),
  };
}

}  // namespace tessel::rules
