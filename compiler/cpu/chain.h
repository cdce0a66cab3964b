#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/cpu/kernel_builder.h"

namespace tessel::cpu {

/// Ops that one kernel computes without writing what passes between them: elementwise ops, with either reductions of
/// the last axis or one product.
struct Chain {
  Shape space;           // that all the leaves broadcast to
  std::vector<Op*> ops;  // in order, without the product
  Op* product = nullptr;
  bool whole_rows = false;
  Values leaves;  // what `ops` read from outside
  Value result;

  /// Repeats the ops on tiles, given those of the leaves and the product.
  Value apply(std::unordered_map<Value, Value> tiles) const;
  /// Each leaf, broadcast to the space.
  std::vector<Access> leaf_accesses() const;
  std::vector<std::string> sources() const;
};

/// Finds chains among the ops that a function has when this is made.
class ChainFinder {
 public:
  explicit ChainFinder(const Function& function);

  /// The longest chain that ends in `last`; nothing if kernels cannot compute that op.
  std::optional<Chain> ending_in(Op& last) const;

 private:
  std::unordered_map<const Op*, size_t> order_;
  std::unordered_set<const Op*> constant_;  // these run once, so must not be part of what runs every time
};

/// A `matmul`, `linear` or `conv` that a generated kernel computes, once its bias and activation are ops of their own.
bool is_kernel_product(const Op& op);

}  // namespace tessel::cpu
