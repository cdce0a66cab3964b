#include "frontend/summary.h"

#include <fmt/ranges.h>

#include "compiler/ir/text.h"
#include "frontend/inputs.h"
#include "frontend/scope.h"

namespace tessel {

using namespace frontend;

ModelSummary summarize_onnx(const std::string& path) {
  const Model model = read_model(path);
  ModelSummary summary{.producer = model.producer, .flags = missing_flags(model.graph, {})};
  for (const auto& [domain, version] : model.opsets) summary.opsets[domain.empty() ? "ai.onnx" : domain] = version;
  for (const Port& input : model_inputs(model.graph)) summary.inputs.push_back({input.name, declared_type(input)});
  for (const Port& output : model.graph.outputs) summary.outputs.push_back({output.name, declared_type(output)});
  for (const NodeDef& node : model.graph.nodes) ++summary.ops[node.op()];
  for (const auto& [op, _] : unsupported_ops(model)) summary.unsupported_ops.push_back(op);
  return summary;
}

std::string format_as(const ModelSummary& summary) {
  const auto listed = [](const std::map<std::string, int64_t>& numbers) {
    std::vector<std::string> entries;
    for (const auto& [name, number] : numbers) entries.push_back(fmt::format("{} {}", name, number));
    return fmt::to_string(fmt::join(entries, ", "));
  };
  const auto ports = [](const std::vector<ModelSummary::Port>& all) {
    std::string lines;
    for (const auto& [name, type] : all) lines += fmt::format("  {}: {}\n", quote(name), type);
    return lines;
  };
  std::string text = summary.producer.empty() ? "" : fmt::format("producer: {}\n", summary.producer);
  text += fmt::format("opsets: {}\ninputs:\n{}outputs:\n{}ops: {}\n", listed(summary.opsets), ports(summary.inputs),
                      ports(summary.outputs), listed(summary.ops));
  if (!summary.unsupported_ops.empty())
    text += fmt::format("unsupported ops: {}\n", fmt::join(summary.unsupported_ops, ", "));
  if (summary.flags.empty()) return text + "flags needed: none\n";
  return text + fmt::format("flags needed, with your sizes in place of each 1: {}\n", fmt::join(summary.flags, " "));
}

}  // namespace tessel
