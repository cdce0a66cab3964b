#pragma once

#include "compiler/ir/builder.h"

namespace tessel {

/// One op, or every op that has a trait, or by default every op.
struct OpClass {
  OpClass() = default;
  OpClass(OpType type) : op(type) {}               // NOLINT(google-explicit-constructor)
  OpClass(const OpDef& def) : op(def) {}           // NOLINT(google-explicit-constructor)
  OpClass(OpDef::Trait shared) : trait(shared) {}  // NOLINT(google-explicit-constructor)

  bool contains(OpType type) const { return op ? op == type : !trait || type->has(*trait); }

  OpType op;
  std::optional<OpDef::Trait> trait;
};

/// A local rewrite. `apply` returns the value that replaces the op's result, or an absent one if the rule does not
/// fire. A builder is active just before the op, and whatever `apply` builds and leaves unused is removed again.
/// A rule that replaces other results itself, or changes the op in place, returns the op's own result.
/// Each rule has a direction and never makes the graph worse, so that rewriting settles.
struct Rule {
  std::string_view name;
  OpClass root;  // what it is tried on
  std::function<Value(Op&)> apply;
};

using Rules = std::vector<Rule>;

/// Applies the rules until none fires. On the way it merges equal ops, removes unused ones, and hands the sources of
/// replaced ops to their replacements. With no rules it only merges and removes.
void rewrite(Function& function, const Rules& rules);

/// Removes ops that nothing uses and that write no state.
void remove_dead_ops(Function& function);

}  // namespace tessel
