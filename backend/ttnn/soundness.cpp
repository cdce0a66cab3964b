#include "backend/ttnn/soundness.h"

#include <set>

#include "backend/report/report.h"
#include "compiler/tenstorrent/ops/legality.h"
#include "runtime/card/padding_replay.h"
#include "runtime/core/error.h"
#include "runtime/ops/describe.h"

namespace tessel {
namespace {

void for_each_instruction(const Sequence& code, const std::function<void(const Instruction&)>& visit) {
  for (const Instruction& op : code.instructions) op.body ? for_each_instruction(*op.body, visit) : visit(op);
}

std::vector<const TensorType*> types_of(std::span<const ValueId> ids, const Entry& entry) {
  std::vector<const TensorType*> types;
  for (const ValueId id : ids) types.push_back(id == kAbsent ? nullptr : &entry.values[id].type);
  return types;
}

/// The weights whose padding some call overwrites. All others keep what they are loaded with.
std::set<int32_t> overwritten_weights(const Program& program) {
  std::set<int32_t> weights;
  for (const Entry& entry : program.entries)
    for_each_instruction(entry.code, [&](const Instruction& op) {
      const auto operands = types_of(op.operands, entry);
      for (size_t i = 0; i < operands.size(); ++i) {
        if (!operands[i] || !entry.values[op.operands[i]].weight) continue;
        if (const auto written = padding_use(op, operands, i).written; written && *written != Padding::of(0))
          weights.insert(*entry.values[op.operands[i]].weight);
      }
    });
  return weights;
}

std::string_view broken_rule(const Instruction& op, const Entry& entry, const Device& device) {
  Types results;
  for (const ValueId id : op.results) results.push_back(entry.values[id].type);
  const auto operands = types_of(op.operands, entry);
  return judge_in_empty_l1({device, op, operands, results, op.config}).broken_rule;
}

}  // namespace

void require_sound_on_kernels(const Program& program) {
  const Device device = parse_device(program.device);
  require(
      program.plans_padding || program.target != "n300" || device.grid == builtin_device("n300").grid,
      "it was planned for 8x7 cores, but an n300 opens with 8x8; compile the model again with this version of Tessel");
  const std::set<int32_t> overwritten = overwritten_weights(program);
  for (const Entry& entry : program.entries) {
    std::vector<ValueInfo> values = entry.values;
    for (ValueInfo& value : values)
      if (value.weight && !overwritten.contains(*value.weight))
        value.type.padding = Padding::of(value.type.padding.number);
    PaddingTracker padding;
    for_each_instruction(entry.code, [&](const Instruction& op) {
      if (!runs_on_device(op, entry)) return;
      std::string fault(broken_rule(op, entry, device));
      if (fault.empty()) fault = track_padding(padding, op, values);
      if (!fault.empty())
        fail("{} would go wrong on a card ({}); compile the model again with this version of Tessel", describe(op),
             fault);
    });
  }
}

}  // namespace tessel
