#include "compiler/tenstorrent/device.h"

#include "runtime/core/error.h"

namespace tessel {

Device find_device(std::string_view target, std::string_view description) {
  Device device = description.empty() ? builtin_device(target) : parse_device(description);
  const bool is_blackhole = device.arch == "blackhole";
  CostConstants costs{
#define COST(name, wormhole, blackhole, ...) {#name, std::array<double, 2>{wormhole, blackhole}[is_blackhole]},
#include "compiler/tenstorrent/cost/constants_table.h"
#undef COST
  };
  for (const auto& [name, value] : device.costs) {
    require(costs.contains(name), "a device description has no field \"{}\"", name);
    costs[name] = value;
  }
  device.costs = std::move(costs);
  return device;
}

}  // namespace tessel
