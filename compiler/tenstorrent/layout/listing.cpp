#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/tenstorrent/layout/candidates.h"
#include "compiler/tenstorrent/layout/layout.h"

namespace tessel {
namespace {

std::string as_written(const Op& op, const Device& device) {
  const Verdict verdict = judge_in_empty_l1(CallTypes(op).call(device, op, op.config));
  if (!verdict.legal()) return fmt::format("refused: {}", verdict.broken_rule);
  return fmt::format("legal, scratch {}, temporaries {}{}", verdict.scratch_bytes, verdict.temporary_bytes,
                     verdict.view ? ", a view" : "");
}

/// A line for each result layout, with the range of its configs' scratch, and the time of the fastest.
std::string choices_text(std::span<const Choice> choices) {
  std::string text;
  while (!choices.empty()) {
    const Layouts& results = choices.front().results;
    const auto alike = choices.first(std::ranges::count(choices, results, &Choice::results));
    const auto [least, most] = std::ranges::minmax_element(alike, {}, [](auto& c) { return c.needs.scratch_bytes; });
    text += fmt::format("\n  <{}>: scratch {}", results.front(), least->needs.scratch_bytes);
    if (alike.size() > 1) text += fmt::format(" to {} over {} configs", most->needs.scratch_bytes, alike.size());
    text += fmt::format("; estimated at {:.1f} us", alike.front().us);
    choices = choices.subspan(alike.size());
  }
  return text;
}

std::string refusals_text(const std::vector<Refusal>& refusals) {
  std::map<std::string_view, Layouts> by_rule;
  for (const Refusal& refusal : refusals) by_rule[refusal.rule].push_back(refusal.result);
  std::string text;
  for (const auto& [rule, layouts] : by_rule) {
    const std::string others = layouts.size() > 1 ? fmt::format(" and {} more", layouts.size() - 1) : "";
    text += fmt::format("\n  not <{}>{}: {}", layouts.front(), others, rule);
  }
  return text;
}

bool has_sound_operands(const Op& op, const Device& device) {
  return std::ranges::all_of(op.operands(),
                             [&](Value operand) { return !operand || layout_fault(operand.type(), device).empty(); });
}

}  // namespace

void list_legal_layouts(Module& module, Remarks& remarks) {
  const Options& options = module.options;
  Candidates candidates(find_device(options.target, options.device), Tuning::Tuned,
                        std::max<int64_t>(options.max_legal_layouts, 0));
  for (const Function& function : module.entries) {
    for (const Op* op : function.all_ops()) {
      if (!runs_on_device(*op) || op->is(ops::constant)) continue;
      std::string text = fmt::format("{} as written is {}", describe(*op), as_written(*op, candidates.device));
      if (result_reach(*op) != Reach::Dram && has_sound_operands(*op, candidates.device)) {
        std::vector<Refusal> refusals;
        text += choices_text(candidates.of(*op).enumerate(operand_layouts(*op), &refusals));
        text += refusals_text(refusals);
      }
      remarks.push_back(std::move(text));
    }
  }
}

}  // namespace tessel
