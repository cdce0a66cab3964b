#include "frontend/scope.h"

#include <set>

#include "compiler/ir/text.h"
#include "frontend/onnx/function_bodies.h"
#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

int64_t opset_of(const NodeDef& node, const Opsets& opsets) {
  const auto found = opsets.find(node.domain);
  if (!node.domain.empty()) return found == opsets.end() ? 1 : found->second;
  return found == opsets.end() ? kLastOpset : found->second;
}

void check_size(int64_t nodes) {
  require(nodes <= kMaxNodes, "once unrolled and inlined, the model exceeds the limit of {} ops", kMaxNodes);
}

/// Graphs that nest too deeply count as empty here: converting them fails.
int64_t inlined_size(const Model& model, const Graph& graph, int depth, std::map<const Graph*, int64_t>& known) {
  const auto [size, is_new] = known.try_emplace(&graph, 0);
  if (!is_new || depth > kMaxNesting) return size->second;
  int64_t nodes = std::ssize(graph.nodes);
  for (const NodeDef& node : graph.nodes) {
    std::vector<const Graph*> inner = node.subgraphs();
    if (const auto local = model.functions.find(node.op()); local != model.functions.end())
      inner.push_back(&local->second.body);
    for (const Graph* body : inner) nodes += inlined_size(model, *body, depth + 1, known);
    check_size(nodes);
  }
  return size->second = nodes;
}

}  // namespace

void check_inlined_size(const Model& model) {
  std::map<const Graph*, int64_t> known;
  inlined_size(model, model.graph, 0, known);
}

Items Scope::convert() {
  require(++import_.depth <= kMaxNesting, "subgraphs and function calls nest deeper than the limit of {}", kMaxNesting);
  std::vector<std::string>& sources = import_.builder.sources;
  const std::vector<std::string> outer_sources = sources;
  for (const NodeDef& def : graph_.nodes) {
    sources = {call_.anonymous ? call_.source : call_.source.empty() ? def.label() : call_.source + "/" + def.label()};
    const auto where = [&] {
      return call_.anonymous ? "in its " + def.op() : fmt::format("node {} ({})", quote(def.label()), def.op());
    };
    with_context(where, [&] {
      Items results = convert_node(def);
      for (size_t index = 0; index < def.outputs.size(); ++index) {
        if (def.outputs[index].empty()) continue;
        require(index < results.size(), "output {} is not supported", index);
        define(def.outputs[index], std::move(results[index]));
      }
    });
  }
  sources = outer_sources;
  --import_.depth;

  Items outputs;
  for (const Port& output : graph_.outputs) outputs.push_back(lookup(output.name));
  return outputs;
}

Items Scope::convert_node(const NodeDef& def) {
  Items inputs;
  for (const std::string& name : def.inputs) inputs.push_back(name.empty() ? Item() : lookup(name));
  const int64_t values = !inputs.empty() && inputs[0].tensor ? inputs[0].tensor.block().function().value_count() : 0;
  check_size(std::max(++import_.nodes, values));

  const std::string op = def.op();
  const int64_t opset = opset_of(def, call_.opsets);
  if (const Converter* converter = find_converter(op)) {
    Node node(*this, def, std::move(inputs), opset);
    return converter->convert(node);
  }

  NodeDef caller = def;
  caller.attributes.clear();
  for (const auto& [name, value] : def.attributes) {
    if (const AttributeValue* resolved = resolve(value)) caller.attributes[name] = *resolved;
  }
  if (const auto local = import_.model.functions.find(op); local != import_.model.functions.end()) {
    return call(local->second, caller, inputs, false);
  }
  if (!has_standard_function(def, opset)) {
    require(!call_.anonymous, "that op is not supported");
    throw UnsupportedOp();
  }
  std::vector<const TensorType*> types;
  for (const Item& input : inputs) types.push_back(input.tensor ? &input.tensor.type() : nullptr);
  return call(standard_function(caller, opset, types), caller, inputs, true);
}

Items Scope::call(const FunctionDef& function, const NodeDef& caller, const Items& arguments, bool anonymous) {
  Call call{function.opsets.empty() ? call_.opsets : function.opsets, caller.attributes,
            import_.builder.sources.front(), anonymous};
  call.attributes.insert(function.defaults.begin(), function.defaults.end());
  Scope scope(import_, function.body, call);
  for (size_t index = 0; index < function.body.inputs.size(); ++index) {
    scope.define(function.body.inputs[index].name, index < arguments.size() ? arguments[index] : Item());
  }
  return scope.convert();
}

Items Scope::run_subgraph(const Graph& graph, const Items& arguments) {
  require(arguments.size() <= graph.inputs.size(), "its subgraph takes {} inputs, but is given {}", graph.inputs.size(),
          arguments.size());
  Scope scope(import_, graph, call_, this);
  for (size_t index = 0; index < arguments.size(); ++index) scope.define(graph.inputs[index].name, arguments[index]);
  return scope.convert();
}

const AttributeValue* Scope::resolve(const AttributeValue& value) const {
  const auto* reference = std::get_if<AttributeReference>(&value);
  if (!reference) return &value;
  const auto found = call_.attributes.find(reference->name);
  return found == call_.attributes.end() ? nullptr : &found->second;
}

Item Scope::lookup(const std::string& name) {
  if (const auto found = items_.find(name); found != items_.end()) return found->second;
  if (const auto found = graph_.initializers.find(name); found != graph_.initializers.end()) {
    return items_.emplace(found->first, constant_of(import_.builder, found->second)).first->second;
  }
  if (!outer_) fail("{} is not an input, an initializer or the output of any node", quote(name));
  return outer_->lookup(name);
}

ByName<std::vector<std::string>> unsupported_ops(const Model& model) {
  ByName<std::vector<std::string>> unsupported;
  std::set<const FunctionDef*> called;
  std::vector<std::pair<const Graph*, const Opsets*>> pending{{&model.graph, &model.opsets}};
  while (!pending.empty()) {
    const auto [graph, opsets] = pending.back();
    pending.pop_back();
    for (const NodeDef& node : graph->nodes) {
      for (const Graph* subgraph : node.subgraphs()) pending.emplace_back(subgraph, opsets);
      if (find_converter(node.op())) continue;
      if (const auto local = model.functions.find(node.op()); local != model.functions.end()) {
        if (called.insert(&local->second).second) pending.emplace_back(&local->second.body, &local->second.opsets);
      } else if (!has_standard_function(node, opset_of(node, *opsets))) {
        unsupported[node.op()].push_back(node.label());
      }
    }
  }
  return unsupported;
}

Value constant_of(Builder& builder, const StoredTensor& tensor) {
  const Value data = builder.constant(tensor.data);
  const int64_t bits = packed_bits(tensor.dtype);
  if (bits >= 8) return data;
  const Value codes = reshape(slice(unpack_bits(data, bits), 0, 0, element_count(tensor.shape)), tensor.shape);
  if (tensor.dtype == DType::F4E2M1) return emit(ops::bitcast, {codes}, {{attr::dtype, tensor.dtype}});
  if (!is_signed(tensor.dtype)) return cast(codes, tensor.dtype);
  const Value sign = scalar_like(codes, 1 << (bits - 1));
  return cast(cast(emit(ops::bit_xor, {codes, sign}), DType::I8) - (1 << (bits - 1)), tensor.dtype);
}

}  // namespace tessel::frontend
