// Gives reshapes, transposes, broadcasts, slices and concatenations one spelling. Broadcasts sink towards the outputs,
// so that a mask stays as small as its content.

#include <algorithm>

#include "compiler/ir/constants.h"
#include "compiler/ops/build.h"
#include "compiler/passes/simplify/rules.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

int64_t cost(const std::vector<Move>& moves) {
  int64_t total = 0;
  bool repeated = false;
  for (const Move& move : moves) {
    total += (move.op == ops::reshape ? 1 : 3) + (repeated ? 2 : 0);
    repeated |= move.op == ops::broadcast;
  }
  return total;
}

Value respell(Op& op) {
  std::vector<Op*> chain;
  const View view = View::trace(op.result(), &chain);
  if (chain.empty() || std::ssize(view.factors) + op.result().rank() > kMaxRank) return {};
  std::vector<Move> written;
  written.reserve(chain.size());
  for (const Op* link : chain) written.push_back(Move::of(*link));
  return cost(view.spell()) < cost(written) ? view.build() : Value();
}

/// The operand of the broadcast that makes `value`, at the same rank; or `value`.
Value before_broadcast(Value value) {
  const Op* op = value.defined_by(ops::broadcast);
  return op ? reshape(op->operand(0), padded_to_rank(op->operand(0).shape(), value.rank())) : value;
}

Value sink_broadcast(Op& op) {
  Values operands = op.operands();
  for (Value& operand : operands)
    if (const Op* repeat = operand.defined_by(ops::broadcast)) operand = repeat->operand(0);
  if (operands == op.operands()) return {};
  return broadcast(emit(op.def, operands, op.attrs), op.result().shape());
}

struct Range {
  int64_t axis, start, size, step;

  explicit Range(const Op& slice)
      : axis(slice.attrs[attr::axis]),
        start(slice.attrs[attr::start]),
        size(slice.attrs[attr::size]),
        step(slice.attrs[attr::step]) {}
};

Value simplify_slice(Op& op) {
  const Range range(op);
  const auto [axis, start, size, step] = range;
  const Value x = op.operand(0);
  if (size == x.dim(axis) && step == 1) return x;
  if (const Op* inner = x.defined_by(ops::slice); inner && Range(*inner).axis == axis) {
    const Range first(*inner);
    return slice(inner->operand(0), axis, first.start + start * first.step, size, first.step * step);
  }
  if (x.defined_by(ops::broadcast)) {
    const Value small = before_broadcast(x);
    return broadcast(small.dim(axis) == 1 ? small : slice(small, axis, start, size, step), op.result().shape());
  }
  if (const Op* joined = x.defined_by(ops::concat); joined && joined->attrs[attr::axis] == axis && step > 0) {
    int64_t first = start;
    for (Value part : joined->operands()) {
      if (first >= 0 && first + (size - 1) * step < part.dim(axis)) return slice(part, axis, first, size, step);
      first -= part.dim(axis);
    }
  }
  return {};
}

/// Drops empty parts, and rejoins neighbouring slices of one tensor.
Value simplify_concat(Op& op) {
  const int64_t axis = op.attrs[attr::axis];
  Values parts;
  for (Value part : op.operands()) {
    if (part.dim(axis) == 0) continue;
    const Op* left = parts.empty() ? nullptr : parts.back().defined_by(ops::slice);
    const Op* right = part.defined_by(ops::slice);
    if (left && right && left->operand(0) == right->operand(0)) {
      const Range a(*left), b(*right);
      if (a.axis == axis && b.axis == axis && a.step == 1 && b.step == 1 && a.start + a.size == b.start) {
        parts.back() = slice(left->operand(0), axis, a.start, a.size + b.size);
        continue;
      }
    }
    parts.push_back(part);
  }
  return parts.size() == 1 || parts != op.operands() ? concat(parts, axis) : Value();
}

Value sink_broadcast_past_concat(Op& op) {
  if (!std::ranges::all_of(op.operands(), [](Value part) { return part.defined_by(ops::broadcast); })) return {};
  const int64_t axis = op.attrs[attr::axis];
  Shape common;
  for (Value part : op.operands()) {
    Shape shape = padded_to_rank(part.op()->operand(0).shape(), part.rank());
    shape[axis] = 1;
    common = broadcast_shapes(common, shape);
  }
  if (element_count(common) * op.result().dim(axis) == op.result().elements()) return {};
  Values parts;
  for (Value part : op.operands()) {
    common[axis] = part.dim(axis);
    parts.push_back(broadcast(part.op()->operand(0), common));
  }
  return broadcast(concat(parts, axis), op.result().shape());
}

Value drop_unchanged_shape(Op& op) {
  return op.result().type() == op.operand(0).type() && op.attrs[attr::before] == 0 ? op.operand(0) : Value();
}

}  // namespace

Rules movement_rules() {
  return {
      {"respell", ops::reshape, respell},
      {"respell", ops::transpose, respell},
      {"respell", ops::broadcast, respell},
      {"sink-broadcast", OpDef::kElementwise, sink_broadcast},
      {"sink-broadcast", ops::concat, sink_broadcast_past_concat},
      {"simplify-slice", ops::slice, simplify_slice},
      {"simplify-concat", ops::concat, simplify_concat},
      {"empty-padding", ops::pad, drop_unchanged_shape},
  };
}

}  // namespace tessel
