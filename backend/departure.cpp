#include "backend/departure.h"

#include <cmath>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "backend/report/report.h"

namespace tessel {

double relative_error(const Tensor& actual, const Tensor& expected) {
  const std::vector<double> got = actual.reals();
  const std::vector<double> want = expected.reals();
  const bool real = is_float(expected.dtype());
  double difference = 0;
  double norm = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (std::isfinite(got[i]) && std::isfinite(want[i])) {
      difference += real ? std::pow(got[i] - want[i], 2) : static_cast<double>(got[i] != want[i]);
      norm += real ? want[i] * want[i] : 1;
    } else if (got[i] != want[i] && !(std::isnan(got[i]) && std::isnan(want[i]))) {
      return HUGE_VAL;
    }
  }
  const double ratio = difference / (norm > 0 ? norm : 1);
  return real ? std::sqrt(ratio) : ratio;
}

std::optional<Departure> first_departure(const std::shared_ptr<const Program>& reference,
                                         const std::shared_ptr<const Program>& candidate, const NamedTensors& inputs,
                                         double tolerance) {
  // What a node computes is the last result that bears its name.
  std::unordered_map<std::string_view, std::pair<ValueId, Tensor>> expected;
  auto record = [&](const Instruction& op, ValueId id, const Tensor& tensor) {
    for (const std::string& node : op.sources) expected[node] = {id, tensor};
  };
  Session(reference, {.observer = record}).run(inputs);

  // A fused op stands for the last of its nodes; the others have no result of their own any more.
  std::unordered_map<ValueId, Departure> closest;
  auto compare = [&](const Instruction& op, ValueId, const Tensor& tensor) {
    auto last = expected.end();
    for (const std::string& node : op.sources) {
      const auto found = expected.find(node);
      if (found == expected.end() || found->second.second.elements() != tensor.elements()) continue;
      if (last == expected.end() || found->second.first > last->second.first) last = found;
    }
    if (last == expected.end()) return;
    const Departure departure{std::string(last->first), relative_error(tensor, last->second.second)};
    Departure& best = closest.try_emplace(last->second.first, departure).first->second;
    if (departure.error < best.error) best = departure;
  };
  Session(candidate, {.observer = compare}).run(inputs);

  std::optional<Departure> first;
  std::unordered_set<ValueId> sound;  // agrees, or feeds something that does
  for (const Instruction* op : all_instructions(entry_for(*reference, inputs).code) | std::views::reverse)
    for (ValueId id : op->results) {
      const auto seen = closest.find(id);
      if (sound.contains(id) || (seen != closest.end() && seen->second.error <= tolerance))
        sound.insert(op->operands.begin(), op->operands.end());
      else if (seen != closest.end())
        first = seen->second;
    }
  return first;
}

}  // namespace tessel
