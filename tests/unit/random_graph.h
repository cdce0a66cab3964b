#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// A seeded graph of movement, arithmetic, norms, layers and attention in f32, with inputs for it.
struct RandomGraph {
  explicit RandomGraph(unsigned seed);

  Module module;
  Tensors inputs;
};

}  // namespace tessel
