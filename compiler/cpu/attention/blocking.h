#pragma once

#include "compiler/ops/attention.h"
#include "runtime/core/instruction_set.h"

namespace tessel::cpu {

/// How attention is cut into tasks, and a task's keys into blocks.
struct Blocking {
  /// Vectors run along the queries, so that softmax needs no sums across lanes and K and V are read where they lie.
  /// Otherwise there are too few queries, and vectors run along keys and values.
  bool transposed = false;
  int64_t heads = 1;  // of one group, whose queries are stacked so that they read K and V once
  int64_t queries = 0;
  int64_t keys = 0;       // in a block that no band cuts
  int64_t edge_keys = 0;  // in the other blocks
  int64_t splits = 1;     // tasks that share the keys of the same queries

  int64_t rows() const { return heads * queries; }
};

Blocking choose_blocking(const Attention& attention, const InstructionSet& set);

}  // namespace tessel::cpu
