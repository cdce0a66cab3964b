#pragma once

// Computes a part of a lazy weight from just the parts of its operands that it depends on.

#include "compiler/ir/weight.h"

namespace tessel {

/// A range of each axis.
struct Box {
  Ints start;
  Shape size;

  bool operator==(const Box&) const = default;
};

/// The same values as that part of `read_weight`.
Tensor read_part(const Weight& weight, const Box& box);

/// What `read_part` would take.
struct PartCost {
  int64_t elements = 0;    // read or computed
  bool scattered = false;  // it reads pieces from all over some stored tensor
};
PartCost part_cost(const Weight& weight, const Box& box);

}  // namespace tessel
