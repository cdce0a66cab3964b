#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// Inserts ops at one point, inferring their types. While it lives it is its function's current builder, which is how
/// formulas such as `x * sigmoid(x)` (compiler/ops/build.h) know where their ops go. Builders nest like scopes.
class Builder {
 public:
  /// Appends to the block, before its `return`.
  explicit Builder(Block& block, std::vector<std::string> op_sources = {});
  /// Inserts before `op`, and takes over its sources.
  explicit Builder(Op& op);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  /// The current builder of the function that holds `value`.
  static Builder& of(Value value);

  /// Fails if the type rule rejects the operands. Results start as host tensors.
  Op& create(OpCall call, Values operands);
  /// The first result of a new op.
  Value op(OpType type, Values operands, Attributes attrs = {});

  Value constant(Weight weight);
  Value constant(Tensor values) { return constant(inline_weight(std::move(values))); }
  Value scalar(DType dtype, double value) { return constant(Tensor::scalar(dtype, value)); }

  /// A `for` that runs `count` times, an i64 scalar. `body` takes the counter and the carried values, and returns the
  /// next ones; it may use values from outside the loop.
  Values loop(Value count, const Values& initial, const std::function<Values(Value, const Values&)>& body);

  /// Inserts an op with the given result types, unchecked.
  Op& insert(OpCall call, Values operands, Types results);

  /// Given to each new op that names none of its own.
  std::vector<std::string> sources;

 private:
  Op* before_;
  Builder* outer_;
};

}  // namespace tessel
