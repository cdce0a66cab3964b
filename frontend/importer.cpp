#include "frontend/importer.h"

#include <fmt/ranges.h>

#include "compiler/ir/text.h"
#include "frontend/inputs.h"
#include "frontend/scope.h"

namespace tessel {

using namespace frontend;

namespace {

[[noreturn]] void report_unsupported_ops(const Model& model) {
  std::vector<std::string> entries;
  for (const auto& [op, nodes] : unsupported_ops(model)) {
    const std::string more = nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    entries.push_back(fmt::format("{} (node {}{})", op, quote(nodes.front()), more));
  }
  fail("unsupported op{}: {}; docs/operators.md lists the supported ones", entries.size() == 1 ? "" : "s",
       fmt::join(entries, ", "));
}

void define_inputs(const Graph& graph, const ImportOptions& options, Function& main, Scope& scope) {
  const Types types = input_types(graph, options);
  size_t position = 0;
  for (const Port& input : graph.inputs) {
    const bool is_weight = graph.initializers.contains(input.name);
    if (const auto bound = options.bindings.find(input.name); bound != options.bindings.end()) {
      scope.define(input.name, {scope.import().builder.constant(inline_weight(bound->second, input.name))});
      if (!is_weight) main.bound_inputs.emplace_back(input.name, position);
    } else if (!is_weight) {
      scope.define(input.name, {main.add_input(input.name, types[position])});
    }
    if (!is_weight) ++position;
  }
}

}  // namespace

Module import_onnx(const std::string& path, std::span<const ImportOptions> entries) {
  Model model = read_model(path);
  // An input with a default is a weight, unless --input-shape asks for it.
  for (const Port& input : model.graph.inputs)
    if (entries.front().input_shapes.contains(input.name)) model.graph.initializers.erase(input.name);
  Module module;
  for (const ImportOptions& options : entries) import_entry(model, options, module);
  return module;
}

void import_entry(const Model& model, const ImportOptions& options, Module& module) {
  if (const auto opset = model.opsets.find(""); opset != model.opsets.end()) {
    require(opset->second <= kLastOpset, "it uses opset {}, and the newest that Tessel knows is {}", opset->second,
            kLastOpset);
  }
  require(!model.graph.outputs.empty(), "the graph has no outputs");
  check_inlined_size(model);

  Function& main = module.entries.emplace_back(options.entry);
  Builder builder(main.body());
  Import import{model, builder};
  const Call call{model.opsets};
  Scope scope(import, model.graph, call);
  define_inputs(model.graph, options, main, scope);
  try {
    const Items outputs = scope.convert();
    for (size_t index = 0; index < outputs.size(); ++index) {
      const std::string& name = model.graph.outputs[index].name;
      if (!outputs[index].tensor)
        fail("output {}: only tensors are supported, not sequences or optionals", quote(name));
      main.add_output(name, outputs[index].tensor);
    }
  } catch (const UnsupportedOp&) {
    report_unsupported_ops(model);
  }
}

}  // namespace tessel
