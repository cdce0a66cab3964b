#include "frontend/onnx/model.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "compiler/ir/text.h"
#include "runtime/core/error.h"

namespace tessel::frontend {
namespace {

std::vector<std::string_view> names_read_by(const NodeDef& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const Graph* subgraph : node.subgraphs()) {
    names.append_range(subgraph->captures);
  }
  std::erase(names, "");
  return names;
}

using Producers = std::unordered_map<std::string_view, size_t>;

Producers producers_in(const Graph& graph) {
  Producers producers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& name : graph.nodes[index].outputs) {
      if (!name.empty() && !producers.emplace(name, index).second) fail("{} is defined twice", quote(name));
    }
  }
  return producers;
}

/// The nodes that `roots` need, each after those that it reads. Iterative, because graphs are deep.
std::vector<size_t> post_order(const Graph& graph, const Producers& producers, const std::vector<size_t>& roots) {
  enum State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(graph.nodes.size(), kNew);
  std::vector<size_t> order;
  std::vector<size_t> stack(roots.rbegin(), roots.rend());
  while (!stack.empty()) {
    const size_t index = stack.back();
    if (states[index] != kNew) {
      if (std::exchange(states[index], kDone) == kOpen) order.push_back(index);
      stack.pop_back();
      continue;
    }
    states[index] = kOpen;
    for (std::string_view name : names_read_by(graph.nodes[index])) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      if (states[producer->second] == kOpen) {
        fail("the graph has a cycle: node {} reads {}, which depends on its own result",
             quote(graph.nodes[index].label()), quote(name));
      }
      if (states[producer->second] == kNew) stack.push_back(producer->second);
    }
  }
  return order;
}

}  // namespace

std::string NodeDef::op() const {
  return (domain.empty() ? op_type : domain + "." + op_type) + (overload.empty() ? "" : ":" + overload);
}

std::string NodeDef::label() const {
  if (!name.empty()) return name;
  return outputs.empty() ? op_type : op_type + ":" + outputs.front();
}

std::vector<const Graph*> NodeDef::subgraphs() const {
  std::vector<const Graph*> graphs;
  for (const auto& [_, value] : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value)) graphs.push_back(graph->get());
  }
  return graphs;
}

void order_nodes(Graph& graph) {
  const Producers producers = producers_in(graph);
  std::set<std::string_view> outer;
  std::vector<size_t> roots;
  for (const Port& output : graph.outputs) {
    if (producers.contains(output.name)) {
      roots.push_back(producers.at(output.name));
    } else {
      outer.insert(output.name);
    }
  }
  std::vector<size_t> live = post_order(graph, producers, roots);
  for (size_t index : live) {
    for (std::string_view name : names_read_by(graph.nodes[index])) {
      if (!producers.contains(name) && !graph.initializers.contains(name)) outer.insert(name);
    }
  }
  for (const Port& input : graph.inputs) outer.erase(input.name);
  graph.captures.assign(outer.begin(), outer.end());

  std::ranges::sort(live);  // so that a sorted file keeps its order
  std::vector<NodeDef> ordered;
  ordered.reserve(live.size());
  for (size_t index : post_order(graph, producers, live)) ordered.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(ordered);
}

}  // namespace tessel::frontend
