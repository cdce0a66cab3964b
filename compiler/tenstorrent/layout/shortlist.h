#pragma once

#include "compiler/tenstorrent/ops/sharding.h"

namespace tessel {

/// The sharded layouts of a type that the search tries, those on the most cores first. Along each axis it takes the
/// smallest shard sizes, and the smallest that divide the axis evenly.
std::vector<Layout> shortlist(const TensorType& type, const Device& device);

}  // namespace tessel
