#include "backend/llvm/fusion.h"

#include <algorithm>
#include <ranges>

#include "compiler/cpu/access.h"
#include "compiler/cpu/tile_ops.h"

namespace tessel::codegen {

bool is_view(const Op& op) { return op.is(ops::load) || cpu::is_view(op); }

void Fusion::group(const Block& block) {
  const std::vector<Op*> ops = block.ops();
  for (const Op* op : ops | std::views::reverse) {
    from_end_.emplace(op, from_end_.size());
    if (op->body) group(*op->body);
    if (op->body || op->weight || is_view(*op) || (!op->results().empty() && op->result().rank() == 0)) continue;
    const Op* root = roots_[op] = root_for(*op);
    if (op->is(ops::dot)) dots_[root] = op;
  }
}

const Op* Fusion::root_for(const Op& op) {
  if (!op.has(OpDef::kElementwise) && !op.is(ops::dot)) return &op;
  const Op* root = nullptr;
  bool feeds_dot = false;
  for (const Op* user : op.result().users()) {
    if (!roots_.contains(user) || &user->block() != &op.block() || (root && roots_[user] != root)) return &op;
    // A tile that is broadcast would be computed again for each repetition.
    if (user->has(OpDef::kElementwise) && user->result().shape() != op.result().shape()) return &op;
    root = roots_[user];
    feeds_dot |= user->is(ops::dot) || feeds_dot_[user];
  }
  if (!root || (op.is(ops::dot) && (feeds_dot || dot_of(*root) || root->attrs.has(attr::axes)))) return &op;
  feeds_dot_[&op] = feeds_dot;
  return root;
}

Values Fusion::leaves_of(const Op& root) const {
  Values leaves;
  std::vector<const Op*> members{&root};
  for (size_t i = 0; i < members.size(); ++i) {
    if (members[i]->is(ops::dot)) continue;
    const Op& op = *members[i];
    for (Value operand : op.is(ops::store)  ? Values{op.operand(ops::store.tile)}
                         : op.is(ops::pack) ? Values{op.operand(ops::pack.tile)}
                                            : op.operands()) {
      if (!operand.op() || !is_fused(*operand.op()))
        leaves.push_back(operand);
      else if (!std::ranges::contains(members, operand.op()))
        members.push_back(operand.op());
    }
  }
  return leaves;
}

bool Fusion::may_overwrite(const Op& root, Value tile) const {
  if (tile.type() != root.result().type() || &tile.block() != &root.block()) return false;
  return std::ranges::all_of(tile.users(), [&](const Op* user) {
    if (!roots_.contains(user) || &user->block() != &root.block()) return false;
    if (roots_.at(user) != &root) return from_end_.at(roots_.at(user)) > from_end_.at(&root);
    return user->has(OpDef::kElementwise) && !(feeds_dot_.contains(user) && feeds_dot_.at(user));
  });
}

}  // namespace tessel::codegen
