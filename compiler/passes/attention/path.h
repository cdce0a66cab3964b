#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// An op that the scores pass through, and which of its operands they are.
struct Link {
  Op* op = nullptr;
  size_t operand = 0;

  Value input() const { return op->operand(operand); }
};

/// In the order of the data. The first link's input is the result of the op that the search was for.
using Path = std::vector<Link>;

/// One path to each nearby `target` op from which values reach `end` through elementwise ops and data movement alone.
/// The search is loose, so that what is nearly attention can be told why it is not.
std::vector<Path> paths_from(OpType target, Link end);

}  // namespace tessel
