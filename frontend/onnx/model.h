#pragma once

// An ONNX file as plain structs. Only this folder sees protobuf.

#include <map>

#include "compiler/ir/weight.h"
#include "runtime/files/tensor_proto.h"

namespace tessel::frontend {

inline constexpr int64_t kLastOpset = 29;
/// How deep subgraphs and function calls may nest.
inline constexpr int kMaxNesting = 24;

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

struct StoredTensor {
  DType dtype = DType::F32;
  Shape shape;
  Weight data;  // for a dtype narrower than a byte: the packed bytes, as one row of u8
};

/// An attribute in a function's body that takes its value from the call.
struct AttributeReference {
  std::string name;
};

struct Graph;

/// The empty alternative stands for the kinds that no converter reads.
using AttributeValue =
    std::variant<std::monostate, int64_t, double, std::string, Ints, std::vector<double>, std::vector<std::string>,
                 StoredTensor, std::shared_ptr<const Graph>, AttributeReference>;

struct NodeDef {
  std::string name;
  std::string domain;  // empty for ONNX's own
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;  // an empty name is an absent input or an unwanted output
  std::vector<std::string> outputs;
  ByName<AttributeValue> attributes;

  /// "Relu", "com.microsoft.Attention", or "my.Block:v2" for an overload of a local function.
  std::string op() const;
  /// The name, or for an unnamed node its op type and first output.
  std::string label() const;
  std::vector<const Graph*> subgraphs() const;
};

/// A size, a name, or neither.
struct Dimension {
  std::optional<int64_t> size;
  std::string name;
};

/// A graph's input or output as the file declares it.
struct Port {
  std::string name;
  std::optional<DType> dtype;  // absent unless it is a tensor of a type that Tessel has
  std::optional<std::vector<Dimension>> shape;
};

struct Graph {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  ByName<StoredTensor> initializers;
  std::vector<NodeDef> nodes;
  std::vector<std::string> captures;  // the names that it reads from enclosing graphs
};

/// Operator set versions by domain.
using Opsets = ByName<int64_t>;

struct FunctionDef {
  Graph body;
  ByName<AttributeValue> defaults;
  Opsets opsets;
};

struct Model {
  std::string producer;
  Opsets opsets;
  Graph graph;
  ByName<FunctionDef> functions;  // keyed like `NodeDef::op`
};

/// Reads the structure of an ONNX file. Large tensors stay where they are, in the file or beside it.
Model read_model(const std::string& path);

/// Drops the nodes that no output needs, puts each after those that it reads, and fills in `captures`.
void order_nodes(Graph& graph);

}  // namespace tessel::frontend
