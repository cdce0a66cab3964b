#include "compiler/ir/pattern.h"

#include "compiler/ir/constants.h"
#include "compiler/ops/build.h"

namespace tessel {

Pattern Pattern::variable(size_t slot) {
  Pattern pattern({}, {});
  pattern.slot_ = slot;
  return pattern;
}

Pattern Pattern::is(Pattern pattern) const {
  pattern.slot_ = slot_;
  return pattern;
}

bool Match::fits(const Pattern& pattern, Value value, const std::function<bool()>& rest) {
  if (!value) return false;
  if (pattern.number_) return scalar_value(value) == pattern.number_ && rest();
  const Op* op = value.defined_by(pattern.op_);
  if (pattern.op_ && (!op || op->operands().size() != pattern.operands_.size())) return false;

  Value unnamed;
  Value& slot = pattern.slot_ ? bound_[*pattern.slot_] : unnamed;
  const Value before = slot;
  if (before && before != value) return false;
  slot = value;
  if (op ? operands_fit(pattern, op->operands(), 0, rest) : rest()) return true;
  if (op && op->has(OpDef::kCommutative) && operands_fit(pattern, {op->operand(1), op->operand(0)}, 0, rest))
    return true;
  slot = before;
  return false;
}

bool Match::operands_fit(const Pattern& pattern, const Values& values, size_t from, const std::function<bool()>& rest) {
  if (from == values.size()) return rest();
  return fits(pattern.operands_[from], values[from], [&] { return operands_fit(pattern, values, from + 1, rest); });
}

Value Match::find(const Pattern& pattern, Value root, const std::function<Value(const Match&)>& accept) {
  Match match;
  match.root_ = root;
  Value accepted;
  match.fits(pattern, root, [&] {
    accepted = accept(match);
    return static_cast<bool>(accepted);
  });
  return accepted;
}

Value Match::build(const Pattern& pattern) const {
  if (pattern.number_) return scalar_like(root_, *pattern.number_);
  if (pattern.slot_) return (*this)[pattern];
  Values operands;
  for (const Pattern& operand : pattern.operands_) operands.push_back(build(operand));
  return emit(pattern.op_, std::move(operands));
}

Rule rule(std::string_view name, const Pattern& before, std::function<Value(const Match&)> after) {
  return {name, before.op_, [before, after = std::move(after)](Op& op) {
            const Value replacement = Match::find(before, op.result(), after);
            return replacement ? broadcast(replacement, op.result().shape()) : replacement;
          }};
}

Rule equation(std::string_view name, const Pattern& before, const Pattern& after) {
  return rule(name, before, [after](const Match& match) {
    const Value built = match.build(after);
    return built.dtype() == match.root().dtype() ? built : Value();
  });
}

}  // namespace tessel
