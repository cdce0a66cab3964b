#include "compiler/ir/rewriter.h"

#include <algorithm>
#include <cassert>
#include <ranges>
#include <unordered_map>

#include "runtime/core/error.h"

namespace tessel {
namespace {

using Sources = std::vector<std::string>;

/// Enough to find any fused op in the model, and a bound on the copying along a chain of rewrites.
constexpr size_t kMaxSources = 32;
/// A rule may cut one op into this many, each of which is then rewritten.
constexpr int64_t kRoomForPieces = 1000;
constexpr int64_t kMaxRewritesPerValue = 200;

bool has_effect(const Op& op) {
  if (op.is(ops::for_) && std::ranges::any_of(op.body->ops(), [](Op* inner) { return has_effect(*inner); }))
    return true;
  return op.results().empty() && !op.body;
}

bool is_dead(const Op& op) {
  return !op.erased() && std::ranges::all_of(op.results(), [](Value result) { return result.users().empty(); }) &&
         !has_effect(op);
}

/// Erases `root` and whatever only it kept alive. Returns their sources, producers first.
Sources erase_tree(Op& root) {
  Sources sources;
  for (std::vector<Op*> pending{&root}; !pending.empty();) {
    Op& op = *pending.back();
    pending.pop_back();
    if (!is_dead(op)) continue;
    for (Value operand : op.operands())
      if (operand && operand.op()) pending.push_back(operand.op());
    std::ranges::move(op.sources | std::views::reverse, std::back_inserter(sources));
    op.erase();
  }
  std::ranges::reverse(sources);
  return sources;
}

size_t hash_op(const Op& op) {
  size_t hash = std::hash<OpType>()(op.def) + hash_weight(op.weight);
  for (Value operand : op.operands()) hash = hash * 31 + std::hash<Value>()(operand);
  for (const Attribute& attribute : op.attrs)
    if (const auto* integer = std::get_if<int64_t>(&attribute.value)) hash = hash * 31 + *integer;
  return hash;
}

bool same_op(const Op& a, const Op& b) {
  return a.def == b.def && a.operands() == b.operands() && a.attrs == b.attrs && a.compute == b.compute &&
         a.config == b.config && same_weight(a.weight, b.weight) &&
         std::ranges::equal(a.results(), b.results(), {}, &Value::type, &Value::type);
}

class Rewriter {
 public:
  Rewriter(const Rules& rules, int64_t budget) : rules_(rules), budget_(budget) {}

  /// One walk over the block. New ops are visited as soon as they are made.
  bool sweep(Block& block) {
    bool changed = false;
    std::unordered_multimap<size_t, Op*> seen;
    for (Op* op = block.first(); op->next();) {
      if (op->erased()) {
        op = op->next();
      } else if (is_dead(*op) || merge_with_equal(*op, seen)) {
        erase_tree(*op);
        changed = true;
      } else if (Op* resume = try_rules(*op)) {
        op = resume;
        changed = true;
      } else {
        if (op->body) changed |= sweep(*op->body);
        seen.emplace(hash_op(*op), op);
        op = op->next();
      }
    }
    return changed;
  }

 private:
  static bool merge_with_equal(Op& op, const std::unordered_multimap<size_t, Op*>& seen) {
    if (op.body || op.has(OpDef::kStateful)) return false;
    for (auto [entry, end] = seen.equal_range(hash_op(op)); entry != end; ++entry) {
      const Op& earlier = *entry->second;
      if (&earlier == &op || earlier.erased() || !same_op(earlier, op)) continue;
      for (size_t i = 0; i < op.results().size(); ++i) op.result(i).replace_uses_with(earlier.result(i));
      return true;
    }
    return false;
  }

  const std::vector<const Rule*>& rules_for(OpType def) {
    auto [entry, is_new] = by_op_.try_emplace(def);
    if (is_new)
      for (const Rule& rule : rules_)
        if (rule.root.contains(def)) entry->second.push_back(&rule);
    return entry->second;
  }

  /// Returns the op to go on from if a rule fired.
  Op* try_rules(Op& op) {
    if (op.results().empty() || rules_for(op.def).empty()) return nullptr;
    const Builder builder(op);
    const Op* const previous = op.previous();
    for (const Rule* rule : rules_for(op.def)) {
      const Value replacement = with_context([&] { return describe(op); }, [&] { return rule->apply(op); });
      std::vector<Op*> built;  // last first
      for (Op* made = op.previous(); made != previous; made = made->previous()) built.push_back(made);
      if (!replacement) {
        for (Op* made : built) made->erase();
        continue;
      }
      if (--budget_ < 0) throw std::logic_error(fmt::format("rewriting does not settle, at the rule {}", rule->name));
      op.result().replace_uses_with(replacement);
      // Scaffolding that the rule did not use must not keep the replaced ops alive.
      for (Op* made : built)
        if (is_dead(*made)) made->erase();
      hand_over(erase_tree(op), built);
      return built.empty() ? &op : built.back();
    }
    return nullptr;
  }

  /// Gives the sources to the new op that does the work, rather than to a reshape of its result.
  static void hand_over(const Sources& sources, const std::vector<Op*>& built) {
    Op* heir = nullptr;
    auto moves_only = [](const Op* op) { return op->has(OpDef::kView) || op->is(ops::transpose); };
    for (Op* op : built)
      if (!op->erased() && !op->weight && (!heir || (moves_only(heir) && !moves_only(op)))) heir = op;
    if (!heir) return;
    Sources merged;
    for (const Sources& list : {sources, heir->sources})
      for (const std::string& source : list)
        if (merged.size() < kMaxSources && std::ranges::find(merged, source) == merged.end()) merged.push_back(source);
    heir->sources = std::move(merged);
  }

  const Rules& rules_;
  int64_t budget_;
  std::unordered_map<OpType, std::vector<const Rule*>> by_op_;
};

}  // namespace

void rewrite(Function& function, const Rules& rules) {
  remove_dead_ops(function);
  Rewriter rewriter(rules, kMaxRewritesPerValue * (function.value_count() + kRoomForPieces));
  while (rewriter.sweep(function.body())) {
  }
}

void remove_dead_ops(Function& function) {
  const std::vector<Op*> ops = function.all_ops();
  for (Op* op : ops | std::views::reverse)
    if (is_dead(*op)) op->erase();
}

}  // namespace tessel
