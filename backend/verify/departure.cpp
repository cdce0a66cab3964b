#include "backend/verify/departure.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "backend/dataflow.h"
#include "backend/verify/arrangement.h"
#include "backend/verify/whole_numbers.h"

namespace tessel {
namespace {

/// A value that a node of the reference hands on.
struct NodeResult {
  ValueId id;
  Tensor tensor;
  Tensor marks;
  std::optional<double> scale;  // that some of its elements may have been multiplied by
};

/// What each node gave in the reference's last call.
struct Expectation {
  const Entry* entry = nullptr;
  std::unordered_map<std::string_view, std::vector<NodeResult>> by_node{};
};

using Makers = std::unordered_map<ValueId, const Instruction*>;

/// Leaves out the steps within a node that became several ops.
std::unordered_set<ValueId> values_between_nodes(const Entry& entry, const Makers& makers) {
  std::unordered_set<ValueId> between(entry.code.outputs.begin(), entry.code.outputs.end());
  for (const Instruction& op : entry.code.instructions)
    for (ValueId id : values_read(op))
      if (makers.contains(id) && makers.at(id)->sources != op.sources) between.insert(id);
  return between;
}

/// Lowering may move an attention's scale into the layer that makes its queries, and so into each value between them.
std::unordered_map<ValueId, double> scales_of_queries(const Entry& entry, const Makers& makers) {
  std::unordered_map<ValueId, double> scales;
  for (const Instruction& op : entry.code.instructions) {
    if (!op.is(ops::sdpa)) continue;
    for (ValueId id = op.operands[0]; makers.contains(id); id = makers.at(id)->operands[0]) {
      scales[id] = op.attrs.get(attr::scale, 1);
      if (makers.at(id)->is(ops::linear) || makers.at(id)->operands.empty()) break;
    }
  }
  return scales;
}

/// The layer may make keys and values too, whose elements keep their size.
Tensor without_scale(const Tensor& actual, const Tensor& expected, double scale) {
  std::vector<double> got = actual.reals();
  const std::vector<double> want = expected.reals();
  for (size_t i = 0; i < got.size(); ++i)
    if (std::abs(got[i] / scale - want[i]) < std::abs(got[i] - want[i])) got[i] /= scale;
  return Tensor::from_reals(DType::F64, actual.shape(), got);
}

Expectation record(const SharedProgram& reference, const Symptom& symptom) {
  std::map<std::pair<const Instruction*, ValueId>, Tensor> seen;
  const Instruction* last = nullptr;
  symptom.replay(reference, [&](const Instruction& op, ValueId id, const Tensor& x) { seen[{last = &op, id}] = x; });
  const auto entry = std::ranges::find_if(reference->entries, [&](const Entry& each) {
    return std::ranges::any_of(each.code.instructions, [&](const Instruction& op) { return &op == last; });
  });
  if (entry == reference->entries.end()) return {};

  Expectation expectation{&*entry};
  Makers makers;
  for (const Instruction& op : entry->code.instructions)
    for (ValueId id : op.results) makers[id] = &op;
  const std::unordered_set<ValueId> between = values_between_nodes(*entry, makers);
  const std::unordered_map<ValueId, double> scales = scales_of_queries(*entry, makers);
  WholeNumbers whole(*reference, *entry, symptom.inputs);
  for (const Instruction& op : entry->code.instructions)
    for (ValueId id : op.results) {
      const Tensor& tensor = seen.at({&op, id});
      whole.observe(op, id, tensor);
      if (!between.contains(id)) continue;
      const auto scale = scales.contains(id) ? std::optional(scales.at(id)) : std::nullopt;
      for (const std::string& node : op.sources)
        expectation.by_node[node].push_back({id, tensor, whole.marks(id), scale});
    }
  return expectation;
}

/// An attention is known by its softmax, and any other op by the node that it starts with.
std::vector<std::string> nodes_of(const Instruction& op) {
  std::vector<std::string> nodes = op.sources;
  std::ranges::stable_partition(nodes, [&](const std::string& node) { return node == op.attrs.get(attr::source, ""); });
  return nodes;
}

/// How near the candidate comes to each value of the reference. An op's name is also on the copies of its operands and
/// on its partial results, so the nearest of them counts.
class Evidence {
 public:
  Evidence(const Expectation& expectation, double tolerance) : expectation_(expectation), tolerance_(tolerance) {}

  void observe(const Instruction& op, const Tensor& tensor) {
    std::map<ValueId, Difference> matches;
    for (const std::string& node : op.sources)
      if (const auto match = nearest_result(node, tensor)) matches.insert(*match);
    for (const auto& [id, match] : matches) {
      // A fused op stands for the last of its nodes. The others have no result of their own, unless one is seen to
      // agree.
      if (id != matches.rbegin()->first && !match.within(tolerance_)) {
        if (!agrees(id)) nearest_.erase(id);
      } else if (!nearest_.contains(id) || rank(match) < rank(nearest_[id].difference)) {
        nearest_[id] = {nodes_of(op), match};
      }
    }
  }

  bool agrees(ValueId id) const { return nearest_.contains(id) && nearest_.at(id).difference.within(tolerance_); }
  const Departure* departure(ValueId id) const {
    return nearest_.contains(id) && !agrees(id) ? &nearest_.at(id) : nullptr;
  }

 private:
  std::pair<bool, double> rank(const Difference& found) const { return {!found.within(tolerance_), found.size()}; }

  std::optional<std::pair<ValueId, Difference>> nearest_result(std::string_view node, const Tensor& tensor) const {
    std::optional<std::pair<ValueId, Difference>> nearest;
    if (!expectation_.by_node.contains(node)) return nearest;
    for (const auto& [id, expected, marks, scale] : expectation_.by_node.at(node)) {
      if (expected.elements() != tensor.elements()) continue;
      const auto measure = [&](const Tensor& x) {
        const Difference found = difference(scale ? without_scale(x, expected, *scale) : x, expected, marks);
        if (!nearest || rank(found) < rank(nearest->second)) nearest = {id, found};
        return found;
      };
      if (!measure(tensor).within(tolerance_)) measure(arranged_like(tensor, expected));
    }
    return nearest;
  }

  const Expectation& expectation_;
  double tolerance_;
  std::unordered_map<ValueId, Departure> nearest_;
};

/// The values that feed one which agrees. A pass may have moved a factor or a permutation across them.
std::unordered_set<ValueId> excused_values(const Entry& entry, const Evidence& evidence) {
  std::unordered_set<ValueId> excused;
  for (const Instruction& op : entry.code.instructions | std::views::reverse)
    if (std::ranges::any_of(op.results, [&](ValueId id) { return excused.contains(id) || evidence.agrees(id); }))
      for (ValueId id : values_read(op)) excused.insert(id);
  return excused;
}

}  // namespace

std::optional<Departure> first_departure(const SharedProgram& reference, const SharedProgram& candidate,
                                         const Symptom& symptom) {
  const Expectation expectation = record(reference, symptom);
  if (!expectation.entry) return std::nullopt;
  Evidence evidence(expectation, symptom.tolerance);
  symptom.replay(candidate, [&](const Instruction& op, ValueId, const Tensor& x) { evidence.observe(op, x); });

  const Entry& entry = *expectation.entry;
  const ValueId output = entry.code.outputs[symptom.output];
  const std::unordered_set<ValueId> excused = excused_values(entry, evidence);
  for (const Instruction* op : instructions_behind(entry, output, [&](ValueId id) { return evidence.agrees(id); }))
    for (ValueId id : op->results)
      if (const Departure* found = evidence.departure(id); found && (id == output || !excused.contains(id)))
        return *found;
  return std::nullopt;
}

}  // namespace tessel
