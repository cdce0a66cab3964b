#include "backend/report/report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "runtime/ops/describe.h"

namespace tessel {
namespace {

using Instructions = std::vector<const Instruction*>;

/// The summary names this many of any kind of thing.
constexpr size_t kNamed = 5;

std::string size_text(int64_t bytes) {
  const double kib = static_cast<double>(bytes) / 1024;
  return kib < 10 * 1024 ? fmt::format("{:.0f} KiB", kib) : fmt::format("{:.0f} MiB", kib / 1024);
}

std::string section(std::string_view label, std::vector<std::string> lines) {
  if (lines.size() > kNamed + 1) {
    lines[kNamed] = fmt::format("and {} more", lines.size() - kNamed);
    lines.resize(kNamed + 1);
  }
  std::string text;
  for (const std::string& line : lines) text += fmt::format("  {:<11}{}\n", text.empty() ? label : "", line);
  return text;
}

std::vector<std::string> ports(const Entry& entry, const std::vector<std::string>& names,
                               std::span<const ValueId> ids) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < ids.size(); ++i) lines.push_back(fmt::format("{:?} {}", names[i], entry.values[ids[i]].type));
  return lines;
}

std::vector<std::string> attention(const Entry& entry) {
  if (entry.attention.empty()) return {};
  std::map<std::string, int> kinds;
  for (const AttentionRecord& block : entry.attention) ++kinds[(block.causal ? "causal " : "") + block.lowered_as];
  std::vector<std::string> counts;
  for (const auto& [kind, count] : kinds) counts.push_back(fmt::format("{} {}", count, kind));
  std::vector lines{fmt::format("{}", fmt::join(counts, ", "))};
  for (const AttentionRecord& block : entry.attention)
    if (!block.why.empty()) lines.push_back(fmt::format("{:?} is decomposed: {}", block.source, block.why));
  return lines;
}

std::vector<std::string> costliest(Instructions ops) {
  std::ranges::stable_sort(ops, std::greater(), [](const Instruction* op) { return op->cost.estimate_us; });
  ops.resize(std::min(ops.size(), kNamed));
  std::vector<std::string> lines;
  for (const Instruction* op : ops) lines.push_back(fmt::format("{:.1f} us {}", op->cost.estimate_us, describe(*op)));
  return lines;
}

std::string placement(const Entry& entry, const Instructions& ops) {
  std::vector<std::string> host_ops;
  int64_t on_device = 0;
  int64_t in_l1 = 0;
  for (const Instruction* op : ops) {
    if (!runs_on_device(*op, entry)) host_ops.push_back(describe(*op));
    for (ValueId id : op->results) {
      const Layout& layout = entry.values[id].type.layout;
      on_device += layout.on_device() ? 1 : 0;
      in_l1 += layout.buffer == Buffer::L1 ? 1 : 0;
    }
  }
  return section("ops",
                 {fmt::format("{} on the device, {} on the host", ops.size() - host_ops.size(), host_ops.size())}) +
         section("host ops", host_ops) +
         section("in L1", {fmt::format("{} of the {} tensors computed on the device", in_l1, on_device)});
}

}  // namespace

std::vector<const Instruction*> all_instructions(const Sequence& code) {
  Instructions ops;
  for (const Instruction& op : code.instructions) {
    ops.push_back(&op);
    if (op.body) ops.append_range(all_instructions(*op.body));
  }
  return ops;
}

bool runs_on_device(const Instruction& op, const Entry& entry) {
  auto on_device = [&](ValueId id) { return id != kAbsent && entry.values[id].type.layout.on_device(); };
  return std::ranges::any_of(op.operands, on_device) || std::ranges::any_of(op.results, on_device);
}

std::string summarize(const Program& program) {
  std::string text;
  for (const Entry& entry : program.entries) {
    const Instructions ops = all_instructions(entry.code);
    text += fmt::format("{:?} for {}\n", entry.name, program.target);
    text += section("inputs", ports(entry, entry.input_names, entry.code.inputs));
    text += section("outputs", ports(entry, entry.output_names, entry.code.outputs));
    text += section("attention", attention(entry));
    text += program.device.empty() ? section("ops", {std::to_string(ops.size())}) : placement(entry, ops);
    if (const auto& estimate = entry.estimate) {
      text += section("estimate", {fmt::format("{:.1f} us, against a lower bound of {:.1f} us", estimate->latency_us,
                                               estimate->lower_bound_us),
                                   fmt::format("{} of DRAM traffic; at most {} of each core's L1",
                                               size_text(estimate->dram_bytes), size_text(estimate->l1_peak_bytes))});
      text += section("costliest", costliest(ops));
    }
  }
  return text;
}

std::string list_instructions(const Program& program) {
  std::string text;
  for (const Entry& entry : program.entries) {
    text += fmt::format("\nops of {:?}\n", entry.name);
    for (const Instruction* op : all_instructions(entry.code)) {
      text += entry.estimate ? fmt::format("{:9.1f} us  ", op->cost.estimate_us) : "  ";
      text += fmt::format("{:<14}", op->name());
      for (ValueId id : op->results) text += fmt::format(" {}", entry.values[id].type);
      text += op->sources.empty() ? "\n" : fmt::format(" from {:?}\n", op->sources.front());
    }
  }
  return text;
}

}  // namespace tessel
