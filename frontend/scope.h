#pragma once

#include <unordered_map>

#include "compiler/ir/constants.h"
#include "frontend/node.h"

namespace tessel::frontend {

/// The most nodes that one import converts, and the most values that it makes, counting every unrolled copy.
inline constexpr int64_t kMaxNodes = 1'000'000;

/// What all graphs of one model share while they are converted into one block.
struct Import {
  const Model& model;
  Builder& builder;
  ConstantFinder constants{};
  int64_t nodes = 0;
  int depth = 0;
};

/// The call of a function that a graph lies in, or the model itself.
struct Call {
  const Opsets& opsets;
  ByName<AttributeValue> attributes{};
  std::string source{};    // of the calling node
  bool anonymous = false;  // the body is ONNX's own, so the user knows none of its names
};

/// Thrown at the first op that has no converter, so that all of them can be reported together.
struct UnsupportedOp : std::exception {};

/// Converts one run of a graph, and knows what its names stand for. Subgraphs and functions are inlined.
class Scope {
 public:
  Scope(Import& import, const Graph& graph, const Call& call, Scope* outer = nullptr)
      : import_(import), graph_(graph), call_(call), outer_(outer) {}

  Import& import() const { return import_; }
  void define(const std::string& name, Item item) { items_[name] = std::move(item); }
  /// Converts the nodes, once the inputs are defined, and returns the outputs.
  Items convert();

  Items run_subgraph(const Graph& graph, const Items& arguments);
  /// Follows a reference to the call's attributes; null if the call has none of that name.
  const AttributeValue* resolve(const AttributeValue& value) const;

 private:
  Item lookup(const std::string& name);
  Items convert_node(const NodeDef& def);
  Items call(const FunctionDef& function, const NodeDef& caller, const Items& arguments, bool anonymous);

  Import& import_;
  const Graph& graph_;
  const Call& call_;
  Scope* outer_;
  std::unordered_map<std::string_view, Item> items_;
};

/// Refuses at once a model whose calls alone, once inlined, would be beyond `kMaxNodes`.
void check_inlined_size(const Model& model);

/// The ops that the model uses and Tessel lacks, each with the nodes that use it.
ByName<std::vector<std::string>> unsupported_ops(const Model& model);

Value constant_of(Builder& builder, const StoredTensor& tensor);

}  // namespace tessel::frontend
