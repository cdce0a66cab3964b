// From protobuf's messages to the structs of model.h, for model files and for ONNX's own function bodies.

#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>

#include <charconv>

#include "compiler/ir/text.h"
#include "frontend/onnx/data_files.h"
#include "frontend/onnx/function_bodies.h"
#include "frontend/onnx/wire.h"
#include "runtime/core/error.h"

namespace tessel::frontend {
namespace {

template <class Repeated>
auto to_vector(const Repeated& values) {
  return std::vector(values.begin(), values.end());
}

std::string domain_of(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

template <class Proto>
Opsets opsets_of(const Proto& proto) {
  Opsets opsets;
  for (const auto& opset : proto.opset_import()) opsets[domain_of(opset.domain())] = opset.version();
  return opsets;
}

std::string onnx_type_name(int data_type) {
  const bool named = onnx::TensorProto::DataType_IsValid(data_type);
  return named ? onnx::TensorProto::DataType_Name(data_type) : fmt::format("number {}", data_type);
}

Port port_of(const onnx::ValueInfoProto& proto) {
  const auto& type = proto.type().tensor_type();
  Port port{proto.name(), dtype_from_onnx(type.elem_type())};
  if (!type.has_shape()) return port;
  port.shape.emplace();
  for (const auto& dim : type.shape().dim()) {
    Dimension& dimension = port.shape->emplace_back();
    if (dim.has_dim_value() && dim.dim_value() >= 0) dimension.size = dim.dim_value();
    if (dim.dim_param() != "?") dimension.name = dim.dim_param();
  }
  return port;
}

/// Values narrower than their field sit in its low bytes.
template <class Repeated>
std::string low_bytes(const Repeated& values, size_t width) {
  require(width <= sizeof(values[0]), "its values are in the field of another type");
  std::string bytes;
  for (const auto& value : values) bytes.append(reinterpret_cast<const char*>(&value), width);
  return bytes;
}

std::string inline_bytes(const onnx::TensorProto& proto, size_t width) {
  if (proto.float_data_size() > 0) return low_bytes(proto.float_data(), width);
  if (proto.double_data_size() > 0) return low_bytes(proto.double_data(), width);
  if (proto.int32_data_size() > 0) return low_bytes(proto.int32_data(), width);
  if (proto.int64_data_size() > 0) return low_bytes(proto.int64_data(), width);
  if (proto.uint64_data_size() > 0) return low_bytes(proto.uint64_data(), width);
  return proto.raw_data();
}

int64_t byte_count(const std::string& text) {
  int64_t count = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (count < 0 || end != text.data() + text.size()) fail("{} is not a count of bytes", quote(text));
  return count;
}

class Reader {
 public:
  explicit Reader(DataFiles* files = nullptr) : files_(files) {}

  Graph graph(const onnx::GraphProto& proto) {
    Graph graph;
    for (const auto& input : proto.input()) graph.inputs.push_back(port_of(input));
    for (const auto& output : proto.output()) graph.outputs.push_back(port_of(output));
    for (const auto& initializer : proto.initializer()) graph.initializers[initializer.name()] = tensor(initializer);
    for (const auto& sparse : proto.sparse_initializer()) graph.initializers[sparse.values().name()] = tensor(sparse);
    add_nodes(proto, graph);
    return graph;
  }

  FunctionDef function(const onnx::FunctionProto& proto) {
    FunctionDef function{.opsets = opsets_of(proto)};
    for (const auto& name : proto.input()) function.body.inputs.push_back({name});
    for (const auto& name : proto.output()) function.body.outputs.push_back({name});
    for (const auto& fallback : proto.attribute_proto()) function.defaults[fallback.name()] = attribute(fallback);
    add_nodes(proto, function.body);
    return function;
  }

  AttributeValue attribute(const onnx::AttributeProto& proto) {
    if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
    switch (proto.type()) {
      case onnx::AttributeProto::INT: return proto.i();
      case onnx::AttributeProto::FLOAT: return double{proto.f()};
      case onnx::AttributeProto::STRING: return proto.s();
      case onnx::AttributeProto::INTS: return to_vector(proto.ints());
      case onnx::AttributeProto::FLOATS: return std::vector<double>(proto.floats().begin(), proto.floats().end());
      case onnx::AttributeProto::STRINGS: return to_vector(proto.strings());
      case onnx::AttributeProto::TENSOR: return tensor(proto.t());
      case onnx::AttributeProto::SPARSE_TENSOR: return tensor(proto.sparse_tensor());
      case onnx::AttributeProto::GRAPH: return std::make_shared<const Graph>(graph(proto.g()));
      default: return {};
    }
  }

 private:
  template <class Proto>
  void add_nodes(const Proto& parent, Graph& graph) {
    graph.nodes.reserve(parent.node_size());
    for (const onnx::NodeProto& proto : parent.node()) {
      NodeDef node{proto.name(),     domain_of(proto.domain()), proto.op_type(),
                   proto.overload(), to_vector(proto.input()),  to_vector(proto.output())};
      for (const auto& entry : proto.attribute()) node.attributes[entry.name()] = attribute(entry);
      graph.nodes.push_back(std::move(node));
    }
    order_nodes(graph);
  }

  StoredTensor tensor(const onnx::TensorProto& proto) {
    return with_context([&] { return "tensor " + quote(proto.name()); }, [&] { return stored(proto); });
  }

  StoredTensor stored(const onnx::TensorProto& proto) {
    const auto dtype = dtype_from_onnx(proto.data_type());
    require(dtype.has_value(), "its element type, {}, is not supported", onnx_type_name(proto.data_type()));
    const Shape shape = to_vector(proto.dims());
    check_shape(shape);
    const int64_t bits = packed_bits(*dtype);
    const TensorType packed{DType::U8, {ceil_div(element_count(shape) * bits, 8)}};
    return {*dtype, shape, data(proto, bits < 8 ? packed : TensorType{*dtype, shape})};
  }

  /// The values scattered over zeros, at flat positions or at rows of coordinates.
  StoredTensor tensor(const onnx::SparseTensorProto& proto) {
    const StoredTensor values = tensor(proto.values()), indices = tensor(proto.indices());
    const Shape shape = to_vector(proto.dims());
    check_shape(shape);
    require(packed_bits(values.dtype) >= 8, "a sparse tensor of {} is not supported", values.dtype);
    const auto op = [&](std::string_view name, std::vector<Weight> operands, Attributes attrs) {
      return deferred_weight({op_named(name), std::move(attrs)}, std::move(operands), values.data->name);
    };
    const bool flat = indices.shape.size() == 1;
    const Weight zeros = op("broadcast", {inline_weight(Tensor::scalar(values.dtype, 0))},
                            {{"shape", flat ? Shape{element_count(shape)} : shape}});
    const Weight dense = flat ? op("scatter_elements", {zeros, indices.data, values.data}, {{"axis", 0}})
                              : op("scatter_nd", {zeros, indices.data, values.data}, {});
    return {values.dtype, shape, op("reshape", {dense}, {{"shape", shape}})};
  }

  Weight data(const onnx::TensorProto& proto, const TensorType& type) {
    const int64_t needed = type.elements() * element_bytes(type.dtype);
    const auto check_size = [&](int64_t size) {
      if (size != needed) fail("it holds {} bytes, but {} takes {}", size, type, needed);
    };
    const auto copy_of = [&](std::string_view bytes) {
      check_size(std::ssize(bytes));
      return inline_weight(unpack_elements(type.dtype, type.shape, bytes), proto.name());
    };
    if (proto.data_location() != onnx::TensorProto::EXTERNAL || needed == 0) {
      return copy_of(inline_bytes(proto, element_bytes(type.dtype)));
    }

    ByName<std::string> entries{{"offset", "0"}};
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    if (entries.contains("length")) check_size(byte_count(entries["length"]));
    const auto& file = files_->open(entries["location"]);
    const int64_t offset = byte_count(entries["offset"]);
    if (offset > std::ssize(file->bytes()) - needed) {
      fail("the data file {} is truncated: it has {} bytes, and the tensor takes {} from byte {} on",
           quote(entries["location"]), file->bytes().size(), needed, offset);
    }
    if (type.elements() <= kSmallElements) return copy_of(file->text().substr(offset, needed));
    return file_weight(type.dtype, type.shape, {file, offset}, proto.name());
  }

  DataFiles* files_;
};

/// As much of a node as the bodies that depend on their context look at.
onnx::NodeProto proto_of(const NodeDef& node) {
  onnx::NodeProto proto;
  for (const std::string& name : node.inputs) proto.add_input(name);
  for (const std::string& name : node.outputs) proto.add_output(name);
  for (const auto& [name, value] : node.attributes) {
    onnx::AttributeProto& entry = *proto.add_attribute();
    if (const auto* integer = std::get_if<int64_t>(&value)) entry = onnx::MakeAttribute(name, *integer);
    if (const auto* real = std::get_if<double>(&value)) entry = onnx::MakeAttribute(name, static_cast<float>(*real));
    if (const auto* text = std::get_if<std::string>(&value)) entry = onnx::MakeAttribute(name, *text);
    if (const auto* ints = std::get_if<Ints>(&value)) entry = onnx::MakeAttribute(name, *ints);
  }
  return proto;
}

onnx::TypeProto proto_of(const TensorType* type) {
  onnx::TypeProto proto;
  if (!type) return proto;
  proto.mutable_tensor_type()->set_elem_type(onnx_data_type(type->dtype));
  auto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (int64_t size : type->shape) shape.add_dim()->set_dim_value(size);
  return proto;
}

bool has_body(const onnx::OpSchema& schema) { return schema.HasFunction() || schema.HasContextDependentFunction(); }

const onnx::OpSchema* schema_of(const NodeDef& node, int64_t opset) {
  return node.domain.empty() ? onnx::OpSchemaRegistry::Schema(node.op_type, static_cast<int>(opset)) : nullptr;
}

onnx::FunctionProto body_of(const onnx::OpSchema& schema, const NodeDef& node, OperandTypes input_types) {
  const onnx::NodeProto proto = proto_of(node);
  std::vector<onnx::TypeProto> types;
  for (const TensorType* type : input_types) types.push_back(proto_of(type));
  onnx::FunctionProto body;
  try {
    schema.Verify(proto);
    if (schema.HasFunction()) return *schema.GetFunction();
    const int version = schema.context_dependent_function_opset_versions().back();
    if (schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(proto, types), body, version)) {
      return body;
    }
  } catch (const std::exception& error) {
    fail("{}", error.what());
  }
  fail("ONNX defines no function body for these inputs");
}

}  // namespace

Model read_model(const std::string& path) {
  DataFiles files(path);
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  require(proto.ParseFromString(without_large_tensors(files.open("")->text())), "the ONNX file is damaged");
  require(proto.has_graph(), "this is not an ONNX model, or it is truncated: it has no graph");
  require(proto.opset_import_size() > 0, "the file is truncated or too old: it names no operator set");

  Reader reader(&files);
  const std::string version = proto.producer_version().empty() ? "" : " " + proto.producer_version();
  Model model{proto.producer_name() + version, opsets_of(proto), reader.graph(proto.graph())};
  for (const auto& function : proto.functions()) {
    const NodeDef call{
        .domain = domain_of(function.domain()), .op_type = function.name(), .overload = function.overload()};
    model.functions[call.op()] = reader.function(function);
  }
  return model;
}

bool has_standard_function(const NodeDef& node, int64_t opset) {
  const onnx::OpSchema* schema = schema_of(node, opset);
  // The body of Bernoulli needs a random op.
  return schema && has_body(*schema) && node.op_type != "Bernoulli";
}

FunctionDef standard_function(const NodeDef& node, int64_t opset, OperandTypes input_types) {
  const onnx::OpSchema& schema = *schema_of(node, opset);
  Reader reader;
  onnx::FunctionProto body = body_of(schema, node, input_types);
  while (body.output_size() > std::ssize(node.outputs)) body.mutable_output()->RemoveLast();
  FunctionDef function = reader.function(body);
  for (const auto& [name, attribute] : schema.attributes()) {
    if (attribute.default_value.has_type()) function.defaults[name] = reader.attribute(attribute.default_value);
  }
  return function;
}

}  // namespace tessel::frontend
