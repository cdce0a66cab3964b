#pragma once

#include "compiler/ir/ir.h"
#include "runtime/core/instruction_set.h"

namespace tessel::cpu {

/// Lays out the weights of products in the order that kernels read them. The layout does not depend on the other
/// operand, so all the entries share one copy.
class WeightPacker {
 public:
  WeightPacker(const Module& module, const InstructionSet& set);

  /// The columns that the registers hold at once.
  int64_t panel() const { return panel_; }
  bool narrows() const { return to_bf16_; }
  /// `[..., K, N]` as `[..., panels, K, panel]`, padded with zeros, as narrow as the model or the options have it.
  Weight pack(Weight matrices) const;
  /// The same in their own dtype.
  Weight in_panels(Weight matrices) const;
  /// The weight of a product that is this table transposed; null if there is none.
  Weight tied_to(const Weight& table) const;

 private:
  int64_t panel_;
  bool to_bf16_;
  std::vector<Weight> matrices_;
};

/// Null unless the weight is the result of this op.
const Computation* made_by(const Weight& weight, OpType op);
/// An op on one weight, which the writer evaluates.
Weight lazily(OpType op, const Weight& weight, Attributes attrs);

}  // namespace tessel::cpu
