#include "compiler/tenstorrent/layout/pins.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/ir/text.h"
#include "compiler/tenstorrent/layout/search/dram_sharded_weights.h"
#include "compiler/tenstorrent/layout/search/operand_options.h"
#include "runtime/core/convert.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

constexpr size_t kSuggestions = 3;

bool can_be_pinned(const Op& op) {
  return op.touches_device() && !op.body && !op.results().empty() && !op.has(OpDef::kStateful) &&
         !op.is(ops::constant) && !op.is(ops::to_device) && !op.is(ops::to_host);
}

/// A node may have become several ops. An override without an `op` selects its products and norms, or else its
/// last op.
std::set<Op*> selected_by(const Override& entry, const Function& function) {
  std::map<std::string_view, std::vector<Op*>> by_node;
  for (Op* op : function.all_ops())
    if (can_be_pinned(*op) && entry.matches(*op))
      for (const std::string& node : op->sources)
        if (entry.names(node)) by_node[node].push_back(op);
  std::set<Op*> selected;
  for (const auto& [node, ops] : by_node) {
    const bool computes = std::ranges::any_of(ops, [](const Op* op) { return op->compute.has_value(); });
    for (Op* op : ops)
      if (!entry.op.empty() || (computes ? op->compute.has_value() : op == ops.back())) selected.insert(op);
  }
  return selected;
}

/// An op that lowering has sent to the host, or made f32, counts as pinned.
size_t count_lowered_pins(const Override& entry, const Function& function) {
  const Pins& pins = entry.pins;
  if (!pins.on_host && pins.dtype != DType::F32) return 0;
  require(!pins.on_host || pins == Pins{.on_host = true},
          "the override of {} pins more than \"on\", but the host has no such choices", quote(entry.pattern));
  size_t count = 0;
  for (const Op* op : function.all_ops()) {
    if (!entry.matches(*op)) continue;
    const bool is_narrow = op->compute && (pins.on_host || op->result().dtype() != DType::F32);
    require(!is_narrow, "cannot apply the override to {} after lowering; start from an earlier dump", describe(*op));
    count += pins == Pins{.dtype = pins.dtype, .on_host = pins.on_host};
  }
  return count;
}

/// Lowering has already applied the dtype pins that it can, so those are only checked here.
void apply_precision(Op& op, const Pins& pins, const Device& device, Remarks& remarks) {
  const bool needs_bf16 = op.is(ops::conv2d) && op.operand(0).dim(-1) % kBlockFloatGroup != 0;
  const bool differs = pins.dtype && *pins.dtype != DType::F32 && *pins.dtype != op.result().dtype();
  if (differs && needs_bf16)
    remarks.push_back(describe(op) + " gives bf16, as block floats need a multiple of 16 channels in its image");
  if (differs && !needs_bf16)
    fail("its result is {}; that dtype can be pinned only on a layer with weights, before lowering",
         op.result().dtype());
  if (pins.weights) {
    const bool weighted = op.is(ops::linear) && op.operand(1).weight();
    const bool holds = weighted ? op.operand(1).dtype() == *pins.weights
                                : op.attrs.has(attr::weights_dtype) && op.attrs[attr::weights_dtype] == *pins.weights;
    require(holds, "weights can be pinned only on a layer that has them, before lowering");
  }
  if (!pins.fidelity) return;
  require(op.compute.has_value(), "it has no fidelity, as it does not use the matrix engine");
  const Fidelity lowest = op.is(ops::sdpa, ops::sdpa_decode) ? Fidelity::HiFi2 : Fidelity::LoFi;
  op.compute->fidelity = std::clamp(*pins.fidelity, lowest, highest_fidelity(device, op.compute->f32_accumulation));
  if (op.compute->fidelity != *pins.fidelity)
    remarks.push_back(fmt::format("{} runs at {}, as the device gets it wrong at {}", describe(op),
                                  op.compute->fidelity, *pins.fidelity));
}

/// How far a choice is from the pins: 1 for each part that differs, plus a fraction for how much it differs.
double distance(const Choice& choice, const Pins& pins) {
  auto apart = [](double a, double b) { return std::abs(a - b) / (a + b + 1) / 2; };
  const Layout& layout = choice.results.front();
  double sum = pins.misses(layout) + (pins.config && pins.config.kind != choice.config.kind);
  if (pins.grid) sum += apart(pins.grid->x, layout.grid.x) + apart(pins.grid->y, layout.grid.y);
  if (pins.cores) sum += apart(*pins.cores, layout.cores);
  if (pins.shard) sum += apart((*pins.shard)[0], layout.shard[0]) + apart((*pins.shard)[1], layout.shard[1]);
  for (const Attribute& field : pins.config.fields) {
    const int64_t wanted = std::get<int64_t>(field.value), found = choice.config.fields.integer(field.name, 0);
    sum += (wanted != found) + apart(wanted, found);
  }
  return sum;
}

/// The parts of a choice that the pins constrain, in the JSON of an override.
std::string as_json(const Choice& choice, const Pins& pins) {
  const Layout& layout = choice.results.front();
  std::string text;
  if (pins.pins_memory()) {
    text = fmt::format(R"("memory": {{"buffer": "{}", "kind": "{})", layout.buffer, layout.sharding);
    text += !layout.sharded() ? "\"}"
                              : fmt::format(R"(_sharded", "grid": [{}, {}], "shard": [{}, {}]}})", layout.grid.x,
                                            layout.grid.y, layout.shard[0], layout.shard[1]);
  }
  if (!pins.pins_config()) return text;
  if (!text.empty()) text += ", ";
  if (!choice.config) return text + "no config";
  text += fmt::format(R"("config": {{"kind": "{}")", choice.config.kind);
  const bool all_fields =
      !std::ranges::all_of(pins.config.fields, [&](auto& field) { return choice.config.fields.has(field.name); });
  for (const Attribute& field : choice.config.fields)
    if (all_fields || pins.config.fields.has(field.name))
      text += fmt::format(R"(, "{}": {})", field.name, std::get<int64_t>(field.value));
  return text + "}";
}

std::string nearest_choices(const Op& op, const Pins& pins, Candidates& candidates) {
  OpCandidates unpinned(op, {}, candidates);
  std::vector<std::pair<double, const Choice*>> ranked;
  OperandOptions options(op, unpinned, candidates);
  for (const Choices* choices : options.legal_choices(operand_layouts(op)))
    for (const Choice& choice : *choices) ranked.emplace_back(distance(choice, pins), &choice);
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return std::pair(entry.first, entry.second->us); });
  std::vector<std::string> texts;
  for (size_t i = 0; i < ranked.size() && texts.size() < kSuggestions; ++i)
    if (std::string text = as_json(*ranked[i].second, pins); !std::ranges::contains(texts, text)) texts.push_back(text);
  std::string lines;
  for (const std::string& text : texts) lines += "\n    " + text;
  return lines;
}

/// The most helpful of the rules that refuse the pins: the one broken when the operands are sharded like the result.
std::string_view broken_rule(const Op& op, OpCandidates& pinned, const OperandOptions& options, const Device& device) {
  std::string_view rule = "no memory config of its result has these parts";
  if (const auto& grid = pinned.pins.grid; grid && (grid->x > device.grid.x || grid->y > device.grid.y))
    return "the grid exceeds the device's";
  std::pair<bool, int64_t> best(false, -1);
  for (const Layouts& operands : options.layouts_to_try(operand_layouts(op))) {
    std::vector<Refusal> refusals;
    pinned.enumerate(operands, &refusals);
    for (const Refusal& refusal : refusals) {
      auto is_alike = [&](const Layout& x) {
        return x.on_device() && x.sharding == refusal.result.sharding && x.cores == refusal.result.cores;
      };
      const int64_t likeness = std::ranges::count_if(operands, is_alike);
      const std::pair relevance(!refusal.unsupported, likeness);
      if (relevance <= best) continue;
      best = relevance;
      rule = refusal.rule;
    }
  }
  return rule;
}

void check_layout(const Op& op, const Pins& pins, Candidates& candidates) {
  require(candidates.tuning == Tuning::Tuned, "only --layout-policy search can plan around a memory or program config");
  OpCandidates& pinned = candidates.of(op);
  OperandOptions options(op, pinned, candidates);
  const bool has_matrix = is_product(op) && op.operand(1).weight() && op.operand(1).rank() == 2;
  if (options.legal_choices(operand_layouts(op)).empty() &&
      (!has_matrix || options.legal_choices(search::with_dram_sharded_weight(op, candidates.device)).empty())) {
    fail("{}\n  the nearest legal choices are:{}", broken_rule(op, pinned, options, candidates.device),
         nearest_choices(op, pins, candidates));
  }
  require(pins.misses(interleaved({}, Buffer::Dram)) == 0 || std::ranges::all_of(op.results(), is_movable),
          "its result must stay in DRAM, as a loop uses it, or it is stored or returned");
}

}  // namespace

void apply_overrides(const Module& module, Candidates& candidates, Remarks& remarks) {
  std::unordered_map<const Op*, Pins> all;
  for (const Override& entry : parse_overrides(module.options.overrides)) {
    size_t count = 0;
    for (const Function& function : module.entries) {
      const std::set<Op*> ops = selected_by(entry, function);
      for (const Op* op : ops) all[op].merge(entry.pins);
      count += ops.size() + count_lowered_pins(entry, function);
    }
    require(count > 0,
            "the override of {} matches no {} on the device; `tessel inspect --json` lists the nodes behind each op",
            quote(entry.pattern), entry.op.empty() ? "op" : quote(entry.op) + " op");
  }
  for (const Function& function : module.entries) {
    for (Op* op : function.all_ops()) {
      const auto found = all.find(op);
      if (found == all.end()) continue;
      const Pins& pins = found->second;
      with_context([&] { return "cannot apply the override to " + describe(*op); },
                   [&] {
                     apply_precision(*op, pins, candidates.device, remarks);
                     if (!pins.pins_memory() && !pins.pins_config()) return;
                     candidates.pins[op] = pins;
                     check_layout(*op, pins, candidates);
                   });
    }
  }
}

}  // namespace tessel
