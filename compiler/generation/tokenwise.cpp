#include "compiler/generation/tokenwise.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "compiler/ops/build.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

bool is_cache_op(const Op& op) { return op.is(ops::load_state, ops::update_slice, ops::store_state); }

/// The number of elements after the axis that is exactly the tokens; 0 if they are merged with something else.
int64_t token_stride(Value value, int64_t tokens) {
  const auto axis = std::ranges::find(value.shape(), tokens);
  return axis == value.shape().end() ? 0 : element_count({axis + 1, value.shape().end()});
}

bool keeps_tokens_apart(const Op& op, int64_t tokens) {
  const Value x = op.operand(0);
  const auto is_other_axis = [&](int64_t axis) { return x.dim(axis) % tokens != 0; };
  if (op.is(ops::reshape)) {
    const int64_t before = token_stride(x, tokens), after = token_stride(op.result(), tokens);
    return before == 0 || after == 0 || before == after;
  }
  if (op.is(ops::matmul)) return is_other_axis(-1);
  if (op.attrs.has(attr::axes)) return std::ranges::all_of(op.attrs[attr::axes], is_other_axis);
  if (op.attrs.has(attr::axis)) return is_other_axis(op.attrs[attr::axis]);
  if (op.is(ops::layer_norm, ops::rms_norm, ops::rotary, ops::linear)) return is_other_axis(-1);
  return op.has(OpDef::kElementwise) ||
         op.is(ops::sdpa, ops::transpose, ops::broadcast, ops::split_heads, ops::concat_heads);
}

}  // namespace

int64_t unused_prime(const Function& function) {
  std::set<int64_t> sizes;
  for (const Op* op : function.all_ops())
    if (!is_cache_op(*op) && !op->weight)
      for (Value result : op->results()) sizes.insert(result.shape().begin(), result.shape().end());
  sizes.erase(0);
  for (int64_t prime = 3;; prime += 2) {
    const auto divides = [](int64_t a, int64_t b) { return b % a == 0; };
    if (std::ranges::none_of(int_range(2, prime), [&](int64_t factor) { return divides(factor, prime); }) &&
        std::ranges::none_of(sizes, [&](int64_t size) { return divides(prime, size); }))
      return prime;
  }
}

void check_tokenwise(const Function& function, int64_t tokens) {
  const Values& inputs = function.body().arguments();
  std::unordered_set<Value> by_token{inputs.front()}, selected{inputs.back()};
  for (const Op* op : function.body().ops()) {
    const auto reads = [&](const std::unordered_set<Value>& set) {
      return std::ranges::any_of(op->operands(), [&](Value x) { return set.contains(x); });
    };
    if (reads(selected)) {
      selected.insert(op->results().begin(), op->results().end());
    } else if (reads(by_token) && !is_cache_op(*op)) {
      require(keeps_tokens_apart(*op, tokens), "{} mixes the tokens of a chunk", describe(*op));
      by_token.insert(op->results().begin(), op->results().end());
    }
  }
}

Value select_tokens(Value logits, Value last) {
  const int64_t batch = last.dim(0), tokens = logits.dim(1), width = logits.dim(2);
  const Op* op = logits.op();
  const auto is_shared = [](Value x) { return !x || (x.weight() && (x.rank() < 2 || x.elements() == x.dim(-1))); };
  const bool by_row =
      op && (op->is(ops::linear) || (op->has(OpDef::kElementwise) && op->operand(0).shape() == logits.shape() &&
                                     std::all_of(op->operands().begin() + 1, op->operands().end(), is_shared)));
  if (by_row) {
    Values operands = op->operands();
    operands[0] = select_tokens(operands[0], last);
    return Builder::of(last).create(*op, operands).result();
  }
  const Value rows = batch == 1 ? last : last + iota(last, batch) * static_cast<double>(tokens);
  return reshape(gather(reshape(logits, {batch * tokens, width}), rows, 0), {batch, 1, width});
}

}  // namespace tessel
