// Some decoders multiply the cache and the new tokens separately, and join only the scores. Joining the keys and the
// values instead gives the usual two products.

#include <algorithm>

#include "compiler/ops/build.h"
#include "compiler/passes/attention/attention.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

constexpr int kMaxDepth = 8;

/// How a value rearranges its source, with one axis of the source left open: two tensors that differ only in the
/// length of that axis, and are moved alike, have equal arrangements.
struct Arrangement {
  Shape shape;                // the result's, with 1 for the open axis
  std::vector<Factors> axes;  // strides as if the open axis had length 1

  bool operator==(const Arrangement&) const = default;

  /// Nothing unless `from` of the source becomes `to` of the result, whole.
  static std::optional<Arrangement> of(const View& view, int64_t from, int64_t to) {
    const int64_t size = view.source.dim(from), stride = row_major_strides(view.source.shape())[from];
    auto axes = view.axes();
    if (!axes || (*axes)[to] != (size == 1 ? Factors{} : Factors{{size, stride}})) return std::nullopt;
    (*axes)[to].clear();
    for (Factors& axis : *axes) {
      const std::optional<Factors> split = split_at_stride(axis, stride);
      if (!split) return std::nullopt;
      axis = *split;
      for (Factor& factor : axis)
        if (factor.stride >= stride) factor.stride /= size;
    }
    Shape shape = view.shape;
    shape[to] = 1;
    return Arrangement{shape, *axes};
  }

  Value apply(Value source, int64_t from, int64_t to) const {
    const int64_t size = source.dim(from), stride = row_major_strides(source.shape())[from];
    std::vector<Factors> longer = axes;
    for (Factors& axis : longer)
      for (Factor& factor : axis)
        if (factor.stride >= stride) factor.stride *= size;
    longer[to] = {{size, stride}};
    return View::from_axes(source, longer).build();
  }
};

std::optional<Arrangement> common_arrangement(const View& a, const View& b, int64_t from, int64_t to) {
  if (a.source.rank() != b.source.rank()) return std::nullopt;
  for (int64_t axis = 0; axis < a.source.rank(); ++axis)
    if (axis != from && a.source.dim(axis) != b.source.dim(axis)) return std::nullopt;
  const auto arrangement = Arrangement::of(a, from, to);
  return arrangement == Arrangement::of(b, from, to) ? arrangement : std::nullopt;
}

const Op* plain_product(Value value) {
  const Op* product = value.defined_by(ops::matmul);
  return product && product->attrs.empty() ? product : nullptr;
}

/// Joins two matrix operands along one of their last two axes.
Value concat_operands(Value a, Value b, int64_t axis) {
  const Shape batch =
      broadcast_shapes({a.shape().begin(), a.shape().end() - 2}, {b.shape().begin(), b.shape().end() - 2});
  auto widened = [&](Value x) {
    Shape shape = batch;
    shape.insert(shape.end(), {x.dim(-2), x.dim(-1)});
    return broadcast(x, shape);
  };
  return concat({widened(a), widened(b)}, axis);
}

/// `concat(a, b, axis)` as the same ops over one product, if both are alike ops over products that share an operand.
Value join(Value a, Value b, int64_t axis, int depth) {
  const View first = View::trace(a), second = View::trace(b);
  const Op* left = first.source.op();
  const Op* right = second.source.op();
  if (!left || !right || left->def != right->def || left->attrs != right->attrs || depth > kMaxDepth) return {};
  if (plain_product(first.source)) {
    for (const int64_t side : {1, 0}) {
      const int64_t from = first.source.rank() - 2 + side;
      const auto arrangement = common_arrangement(first, second, from, axis);
      const Value shared = left->operand(1 - side);
      if (!arrangement || shared != right->operand(1 - side)) continue;
      const Value joined = concat_operands(left->operand(side), right->operand(side), side - 2);
      return arrangement->apply(side == 0 ? matmul(joined, shared) : matmul(shared, joined), from, axis);
    }
  }
  if (!left->has(OpDef::kElementwise) || first.source != a || second.source != b) return {};
  for (size_t scores = 0; scores < left->operands().size(); ++scores) {
    if (left->operand(scores).shape() != a.shape() || right->operand(scores).shape() != b.shape()) continue;
    const Value joined = join(left->operand(scores), right->operand(scores), axis, depth + 1);
    if (!joined) continue;
    Values operands = left->operands();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (i == scores)
        operands[i] = joined;
      else if (operands[i] != right->operand(i) || operands[i].elements() > 1)
        operands[i] = concat({broadcast(operands[i], a.shape()), broadcast(right->operand(i), b.shape())}, axis);
    }
    return emit(left->def, operands, left->attrs);
  }
  return {};
}

bool reaches_softmax(Value value, int depth) {
  return depth < 2 * kMaxDepth &&
         std::ranges::any_of(
             value.users(),
             [&](const Op* user) {
               const bool passes = is_movement(user) || user->is(ops::concat) || user->has(OpDef::kElementwise);
               return user->is(ops::softmax) ||
                      (passes && value.only_user() && reaches_softmax(user->result(), depth + 1));
             });
}

Value join_keys(Op& op) {
  if (op.operands().size() != 2 || !reaches_softmax(op.result(), 0)) return {};
  return join(op.operand(0), op.operand(1), op.attrs[attr::axis], 0);
}

/// `p[:n] @ a + p[n:] @ b` as `p @ concat(a, b)`, where the slices are operand `side` of the products.
Value join_products(const Op& head, const Op& tail, int64_t side) {
  const View front = View::trace(head.operand(side)), back = View::trace(tail.operand(side));
  const Op* first = front.source.defined_by(ops::slice);
  const Op* second = back.source.defined_by(ops::slice);
  if (!first || !second || first->operand(0) != second->operand(0) || front.shape.size() != back.shape.size())
    return {};
  const Value weights = first->operand(0);
  const int64_t axis = first->attrs[attr::axis], cut = front.source.dim(axis);
  const int64_t contracted = std::ssize(front.shape) - 1 - side;
  const auto arrangement = common_arrangement(front, back, axis, contracted);
  if (!arrangement || first->attrs != Attributes{{attr::axis, axis}, {attr::start, 0}, {attr::size, cut}} ||
      second->attrs != Attributes{{attr::axis, axis}, {attr::start, cut}, {attr::size, back.source.dim(axis)}})
    return {};
  const Value moved = arrangement->apply(slice(weights, axis, 0, cut + back.source.dim(axis)), axis, contracted);
  const Value values = concat_operands(head.operand(1 - side), tail.operand(1 - side), side - 2);
  return side == 0 ? matmul(moved, values) : matmul(values, moved);
}

Value join_values(Op& op) {
  if (!op.operand(1)) return {};
  std::vector<Op*> after;
  const View a = View::trace(op.operand(0), &after), b = View::trace(op.operand(1));
  const Op* left = plain_product(a.source);
  const Op* right = plain_product(b.source);
  if (!left || !right || a.factors != b.factors || a.shape != b.shape || a.source.type() != b.source.type()) return {};
  for (const int64_t side : {0, 1})
    for (const Value joined : {join_products(*left, *right, side), join_products(*right, *left, side)})
      if (joined) return replay(joined, after);
  return {};
}

}  // namespace

Rules split_cache_rules() { return {{"join-keys", ops::concat, join_keys}, {"join-values", ops::add, join_values}}; }

}  // namespace tessel
