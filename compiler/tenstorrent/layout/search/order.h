#pragma once

#include "compiler/ir/ir.h"

namespace tessel::search {

/// Orders the block's ops so that each branch finishes before the next starts, which keeps fewer values live. The
/// longest branch goes first. No op is moved across a host op, a loop or an op that touches state.
std::vector<Op*> depth_first_order(const Block& block);

}  // namespace tessel::search
