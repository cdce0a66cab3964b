#pragma once

#include "compiler/ir/ir.h"

namespace tessel::search {

/// The block's ops in an order that finishes each branch before it starts the next, the longest first, so that fewer
/// values wait in L1. No op passes one that runs on the host, touches state or is a loop.
std::vector<Op*> depth_first_order(const Block& block);

}  // namespace tessel::search
