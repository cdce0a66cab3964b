#pragma once

#include <unordered_map>

#include "compiler/tenstorrent/lower/exactness.h"
#include "runtime/device/device.h"

namespace tessel {

/// Where an op runs. Host ops stay out of the device's way if they can: before its first op, or after its last.
enum class Site : uint8_t { HostBefore, Device, HostBetween, HostAfter };

/// Remarks on each op that the host runs because the device cannot.
std::unordered_map<const Op*, Site> choose_sites(const Block& block, const Ranges& ranges, const Exactness& exactness,
                                                 const Device& device, Remarks& remarks);

/// The op's operands, and for a loop also what its body reads from outside: each as an op and an operand's index.
std::vector<std::pair<Op*, size_t>> reads_of(Op& op);

}  // namespace tessel
