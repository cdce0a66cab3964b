#include "backend/sample_inputs.h"

#include <algorithm>
#include <random>
#include <unordered_set>

#include "backend/report/report.h"
#include "runtime/program/generation.h"

namespace tessel {
namespace {

/// The size of the smallest table that the input indexes, as it is or after being moved about.
std::optional<int64_t> index_bound(const Entry& entry, ValueId input) {
  std::unordered_set<ValueId> copies{input};
  std::optional<int64_t> bound;
  auto limit = [&](int64_t size) { bound = std::min(bound.value_or(size), size); };
  for (const Instruction* op : all_instructions(entry.code)) {
    if (op->has(OpDef::kIndexed)) {
      const TensorType& table = entry.values[op->operands[0]].type;
      if (!copies.contains(op->operands[1])) continue;
      if (op->attrs.has(attr::axis))
        limit(table.dim(op->attrs[attr::axis]));
      else
        std::ranges::for_each(table.shape, limit);
    } else if (!op->operands.empty() && copies.contains(op->operands[0])) {
      if (op->is(ops::to_device) && op->attrs.has(attr::bound)) limit(op->attrs[attr::bound]);
      if (op->is(ops::reshape, ops::cast, ops::transpose)) copies.insert(op->results[0]);
    }
  }
  return bound;
}

}  // namespace

NamedTensors with_sample_inputs(NamedTensors given, const Entry& entry) {
  std::mt19937_64 random(0);  // NOLINT(bugprone-random-generator-seed): every run sees the same inputs
  for (size_t i = 0; i < entry.input_names.size(); ++i) {
    if (given.contains(entry.input_names[i])) continue;
    const TensorType& type = entry.values[entry.code.inputs[i]].type;
    std::vector<double> values(type.elements(), 1);
    if (is_float(type.dtype)) {
      std::normal_distribution<double> normal;
      for (double& value : values) value = normal(random);
    } else if (const auto bound = index_bound(entry, entry.code.inputs[i]); bound > 0) {
      const int64_t largest = element_bytes(type.dtype) < 4 ? std::min<int64_t>(*bound - 1, 127) : *bound - 1;
      std::uniform_int_distribution<int64_t> uniform(0, largest);
      for (double& value : values) value = static_cast<double>(uniform(random));
    }
    given[entry.input_names[i]] = Tensor::from_reals(type.dtype, type.shape, values);
  }
  return given;
}

std::vector<Ints> sample_prompts(const std::shared_ptr<const Program>& program) {
  const Generation text(program);  // which checks the entries
  const Entry& prefill = find_entry(*program, "prefill");
  const int64_t chunk = prefill.values[prefill.code.inputs[0]].type.dim(1);
  std::mt19937_64 random(0);
  std::uniform_int_distribution<int64_t> token(0, prefill.values[prefill.code.outputs[0]].type.dim(1) - 1);
  std::vector<Ints> prompts(text.batch(), Ints(chunk / 2 + 1));
  for (Ints& prompt : prompts) std::ranges::generate(prompt, [&] { return token(random); });
  return prompts;
}

}  // namespace tessel
