#pragma once

#include <unordered_map>

#include "compiler/ir/ir.h"

namespace tessel::codegen {

/// Whether the op gives another view of memory that holds its operand already.
bool is_view(const Op& op);

/// Groups the ops of a kernel's body into loop nests. A nest writes the tile of its last op, its root, to memory; the
/// other ops are computed in registers, where they are used. At most one of them is a `dot`, which shapes the loops.
class Fusion {
 public:
  explicit Fusion(const Block& body) { group(body); }

  bool is_fused(const Op& op) const { return roots_.contains(&op) && roots_.at(&op) != &op; }
  /// Null if the nest has none.
  const Op* dot_of(const Op& root) const { return dots_.contains(&root) ? dots_.at(&root) : nullptr; }
  /// The tiles in memory that the nest reads, apart from those of its `dot`.
  Values leaves_of(const Op& root) const;
  /// Whether the nest is the last to read `tile`, and reads each element only to make the one in the same place.
  bool may_overwrite(const Op& root, Value tile) const;

 private:
  void group(const Block& block);
  const Op* root_for(const Op& op);

  std::unordered_map<const Op*, const Op*> roots_, dots_;
  std::unordered_map<const Op*, bool> feeds_dot_;
  std::unordered_map<const Op*, size_t> from_end_;  // of its block
};

}  // namespace tessel::codegen
