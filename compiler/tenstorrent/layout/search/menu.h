#pragma once

#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel {

/// Whether the search may keep a value in L1. Weights and state stay in DRAM, and so does what a loop reads or hands
/// on.
bool is_movable(Value value);

/// For each operand, the first one that is the same value; -1 if it is not movable.
Ints operand_roles(const Op& op);

/// The ways in which an op may read its operands. Ops with the same candidates and roles share one.
class Menu {
 public:
  Menu(const Op& op, OpCandidates& own, Candidates& all);

  /// The operand layouts worth trying when the operands lie in `now`: those, one or all of them interleaved, and one or
  /// all of them sharded in each way.
  std::vector<Layouts> proposals(const Layouts& now) const;
  /// The choices of each proposal that has any.
  const std::vector<const Choices*>& readings(const Layouts& now);

 private:
  const Device& device_;
  OpCandidates& own_;
  Types operands_;
  Ints roles_;
  size_t lead_ = 0;  // the operand whose shards the others follow
  Layouts shards_;   // of that one
  std::unordered_map<Layouts, std::vector<const Choices*>, LayoutHash> readings_;
};

}  // namespace tessel
