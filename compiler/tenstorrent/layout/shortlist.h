#pragma once

#include "compiler/tenstorrent/ops/sharding.h"

namespace tessel {

/// The sharded layouts of a type that the search tries, those on the most cores first: along each axis, the finest cuts
/// and the finest even ones.
std::vector<Layout> shortlist(const TensorType& type, const Device& device);

}  // namespace tessel
