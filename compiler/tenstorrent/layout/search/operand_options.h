#pragma once

#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// Whether the search may keep a value in L1. Weights, state, results of the entry and every value that a loop
/// touches stay in DRAM.
bool is_movable(Value value);

/// The layouts that the search considers moving an op's operands into. Equal ops share one of these, provided that the
/// same operands are movable and the same ones are repeated.
class OperandOptions {
 public:
  OperandOptions(const Op& op, OpCandidates& own, Candidates& all);

  /// The combinations worth trying: the current layouts, one or all operands interleaved, and one or all sharded in
  /// each way.
  std::vector<Layouts> layouts_to_try(const Layouts& current) const;
  /// The choices for each of those combinations that the op accepts.
  const std::vector<const Choices*>& legal_choices(const Layouts& current);

 private:
  const Device& device_;
  OpCandidates& own_;
  Types operands_;
  Ints aliases_;     // for each operand, the first that is the same value; -1 if it is not movable
  size_t lead_ = 0;  // the operand whose sharding the others copy
  Layouts lead_shardings_;
  std::unordered_map<Layouts, std::vector<const Choices*>, LayoutHash> legal_choices_;
};

}  // namespace tessel
