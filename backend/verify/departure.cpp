#include "backend/verify/departure.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "backend/verify/arrangement.h"
#include "backend/verify/dataflow.h"
#include "backend/verify/whole_numbers.h"

namespace tessel {
namespace {

/// A value that a node of the reference hands on.
struct NodeResult {
  ValueId id;
  Tensor tensor;
  Tensor marks;
};

/// What each node gave in the reference's last call.
struct Expectation {
  const Entry* entry = nullptr;
  std::unordered_map<std::string_view, std::vector<NodeResult>> by_node{};
};

/// Leaves out the steps within a node that was imported as several ops.
std::unordered_set<ValueId> values_between_nodes(const Entry& entry) {
  std::unordered_set<ValueId> between(entry.code.outputs.begin(), entry.code.outputs.end());
  std::unordered_map<ValueId, const Instruction*> makers;
  for (const Instruction& op : entry.code.instructions) {
    for (ValueId id : values_read(op))
      if (makers.contains(id) && makers[id]->sources != op.sources) between.insert(id);
    for (ValueId id : op.results) makers[id] = &op;
  }
  return between;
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
  const std::unordered_set<ValueId> between = values_between_nodes(*entry);
  WholeNumbers whole(*reference, *entry, symptom.inputs);
  for (const Instruction& op : entry->code.instructions)
    for (ValueId id : op.results) {
      const Tensor& tensor = seen.at({&op, id});
      whole.observe(op, id, tensor);
      if (!between.contains(id)) continue;
      for (const std::string& node : op.sources) expectation.by_node[node].push_back({id, tensor, whole.marks(id)});
    }
  return expectation;
}

/// How near the candidate comes to each value of the reference. An op's name is also on the copies of its operands and
/// on its partial results, so the nearest of them counts.
class Evidence {
 public:
  Evidence(const Expectation& expectation, double tolerance) : expectation_(expectation), tolerance_(tolerance) {}

  void observe(const Instruction& op, const Tensor& tensor) {
    std::map<ValueId, Departure> matches;
    for (const std::string& node : op.sources)
      if (const auto match = nearest_result(node, tensor)) matches[match->first] = {node, match->second};
    for (const auto& [id, match] : matches) {
      // A fused op stands for the last of its nodes. The others have no result of their own, unless one is seen to
      // agree.
      if (id != matches.rbegin()->first && !match.difference.within(tolerance_)) {
        if (!agrees(id)) nearest_.erase(id);
      } else if (!nearest_.contains(id) || rank(match.difference) < rank(nearest_[id].difference)) {
        nearest_[id] = match;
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
    for (const auto& [id, expected, marks] : expectation_.by_node.at(node)) {
      if (expected.elements() != tensor.elements()) continue;
      Difference found = difference(tensor, expected, marks);
      if (!found.within(tolerance_)) found = difference(arranged_like(tensor, expected), expected, marks);
      if (!nearest || rank(found) < rank(nearest->second)) nearest = {id, found};
    }
    return nearest;
  }

  const Expectation& expectation_;
  double tolerance_;
  std::unordered_map<ValueId, Departure> nearest_;
};

/// The values that feed one which agrees. A pass may have moved a scale across them.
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
