#pragma once

#include "runtime/core/mapped_file.h"
#include "runtime/ops/op.h"

namespace tessel {

struct WeightNode;

/// A constant tensor as an immutable expression. Passes combine weights without reading them; the writer streams them.
using Weight = std::shared_ptr<const WeightNode>;

/// Dense little-endian elements, at any alignment.
struct FileRange {
  std::shared_ptr<const MappedFile> file;
  int64_t offset = 0;
};

/// An op with one result, applied to other weights. A null operand is an absent one.
struct Computation {
  OpCall call;
  std::vector<Weight> operands;
};

struct WeightNode {
  std::string name;  // of the initializer that it comes from, if any; not unique
  TensorType type;
  std::variant<Tensor, FileRange, Computation> content;
  int64_t nodes = 1;  // in the expression, written out as a tree
};

/// Constants up to this many elements are folded at once, compared by value and spelled out in IR text.
inline constexpr int64_t kSmallElements = 256;

Weight inline_weight(Tensor values, std::string name = {});
/// Fails if the file is too short.
Weight file_weight(DType dtype, Shape shape, FileRange range, std::string name);
/// Evaluates the op now if that costs next to nothing, and otherwise defers it.
Weight computed_weight(const OpCall& call, std::vector<Weight> operands);
/// Always defers it.
Weight deferred_weight(const OpCall& call, std::vector<Weight> operands, std::string name);

/// Whether two weights are the same expression over the same data. Large inline data is compared by identity.
bool same_weight(const Weight& a, const Weight& b);
size_t hash_weight(const Weight& weight);

/// Evaluates the whole weight.
Tensor read_weight(const Weight& weight);

}  // namespace tessel
