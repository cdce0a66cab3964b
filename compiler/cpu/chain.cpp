#include "compiler/cpu/chain.h"

#include <algorithm>
#include <map>

#include "runtime/kernels/formula.h"

namespace tessel::cpu {
namespace {

/// These bound the size of a kernel's code. What follows a product is repeated for each of its registers.
constexpr size_t kMaxOps = 200, kMaxOpsAfterProduct = 16;

/// Integer arithmetic stays with the runtime, which reports a division by zero.
bool is_kernel_formula(const Op& op) {
  if (!op.has(OpDef::kElementwise) || !semantics(op.def).run || op.attrs.has(attr::scalar)) return false;
  if (op.is(ops::cast)) return !is_integer(op.result().dtype());
  const Formula& row = formula(op.def);
  if (row.has(formula_table::kLibrary) || op.attrs.has(attr::dtype)) return false;
  const DType operand = op.operands().back().dtype();
  return is_float(operand) || row.has(formula_table::kTruths) || op.is(ops::where) ||
         (row.has(formula_table::kPredicate) && operand != DType::Bool);
}

bool is_row_reduction(const Op& op) {
  return op.is(ops::reduce_sum, ops::reduce_mean, ops::reduce_max) && is_float(op.operand(0).dtype()) &&
         !op.attrs.has(attr::dtype) && op.attrs[attr::axes] == Ints{op.result().rank() - 1};
}

bool can_be_chained(const Op& op) {
  const auto suits = [](Value value) { return value && suits_kernels(value.type()); };
  return std::ranges::all_of(op.operands(), suits) && std::ranges::all_of(op.results(), suits) &&
         (is_kernel_formula(op) || is_row_reduction(op));
}

bool has_one_per_row(const Shape& shape, Shape space) {
  if (!space.empty()) space.back() = 1;
  return shape == space;
}

Value reduce_rows(const Op& op, Value tile, int64_t width) {
  const Value wide = cast(tile, DType::F32);
  // An operand that only repeats along the row was loaded as one element.
  Shape shape = padded_to_rank(wide.shape(), std::max<int64_t>(wide.rank(), 1));
  shape.back() = width;
  const Value total = reduce(op.is(ops::reduce_max) ? ops::reduce_max : ops::reduce_sum, broadcast(wide, shape), {-1});
  return cast(op.is(ops::reduce_mean) ? total / static_cast<double>(width) : total, op.result().dtype());
}

}  // namespace

bool is_kernel_product(const Op& op) {
  const bool plain_conv = op.is(ops::conv) && op.attrs[attr::channels_last] && op.attrs[attr::groups] == 1 &&
                          op.operand(1).weight() && op.result().rank() <= 5;
  return (op.is(ops::matmul, ops::linear) || plain_conv) && is_kernel_float(op.operand(0).type()) &&
         is_kernel_float(op.operand(1).type()) && is_kernel_float(op.result().type());
}

Value Chain::apply(std::unordered_map<Value, Value> tiles) const {
  for (const Op* op : ops) {
    Values operands;
    for (Value operand : op->operands()) operands.push_back(tiles.at(operand));
    tiles[op->result()] =
        is_row_reduction(*op) ? reduce_rows(*op, operands[0], space.back()) : emit(op->def, operands, op->attrs);
  }
  return tiles.at(result);
}

std::vector<Access> Chain::leaf_accesses() const {
  std::vector<Access> accesses;
  for (Value leaf : leaves) accesses.push_back(Access::of(leaf).broadcast(space));
  return accesses;
}

std::vector<std::string> Chain::sources() const {
  std::vector<std::string> all = product ? product->sources : result.op()->sources;
  for (const Op* op : ops)
    for (const std::string& source : op->sources)
      if (!std::ranges::contains(all, source)) all.push_back(source);
  return all;
}

ChainFinder::ChainFinder(const Function& function) {
  for (const Op* op : function.all_ops()) {
    order_.emplace(op, order_.size());
    const auto is_constant = [&](Value value) { return !value || constant_.contains(value.op()); };
    if (!op->has(OpDef::kStateful) && std::ranges::all_of(op->operands(), is_constant)) constant_.insert(op);
  }
}

std::optional<Chain> ChainFinder::ending_in(Op& last) const {
  if (!can_be_chained(last) && !is_kernel_product(last)) return std::nullopt;
  Chain chain{.space = (is_row_reduction(last) ? last.operand(0) : last.result()).shape(), .result = last.result()};
  const auto is_inside = [&](const Op* op) { return std::ranges::contains(chain.ops, op); };
  const auto try_to_add = [&](Op& op) {
    if (&op.block() != &last.block() || constant_.contains(&op) != constant_.contains(&last) ||
        chain.ops.size() == (chain.product ? kMaxOpsAfterProduct : kMaxOps) || op.results().size() != 1 ||
        (&op != &last && !std::ranges::all_of(op.result().users(), is_inside)))
      return false;
    const bool fills_space = op.result().shape() == chain.space;
    if (is_kernel_product(op) && fills_space && !chain.product && !chain.whole_rows &&
        chain.ops.size() <= kMaxOpsAfterProduct) {
      chain.product = &op;
      return true;
    }
    if (!can_be_chained(op)) return false;
    if (is_row_reduction(op) || !fills_space) {
      if (chain.product || !has_one_per_row(op.result().shape(), chain.space) ||
          (is_row_reduction(op) && op.operand(0).shape() != chain.space))
        return false;
      chain.whole_rows = true;
    }
    chain.ops.insert(chain.ops.begin(), &op);
    return true;
  };

  // The latest op goes first, so that all the users of an op have been decided before it.
  for (std::map<size_t, Op*, std::greater<>> pending{{0, &last}}; !pending.empty();) {
    Op& op = *pending.extract(pending.begin()).mapped();
    if (!try_to_add(op) || &op == chain.product) continue;
    for (Value operand : op.operands())
      if (order_.contains(operand.op())) pending[order_.at(operand.op())] = operand.op();
  }
  for (const Op* op : chain.ops)
    for (Value operand : op->operands())
      if (!is_inside(operand.op()) && (!chain.product || operand != chain.product->result()) &&
          !std::ranges::contains(chain.leaves, operand))
        chain.leaves.push_back(operand);
  return chain;
}

}  // namespace tessel::cpu
