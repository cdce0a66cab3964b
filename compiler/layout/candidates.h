#pragma once

// The legal ways to run each op. Ranking them is a policy's business.

#include <map>
#include <unordered_map>

#include "compiler/device/call_types.h"
#include "compiler/layout/program_configs.h"

namespace tessel {

/// One for each operand or result. Absent and host tensors have the default layout.
using Layouts = std::vector<Layout>;

/// One way to run an op, which is legal and fits an otherwise empty L1.
struct Choice {
  Layouts operands;
  Layouts results;
  ProgramConfig config;
  Verdict needs;
};

/// Why a result layout has no choice.
struct Refusal {
  Layout result;
  std::string_view rule;
};

class Candidates;

/// The candidates of an op, shared by all ops that are equal to it. Answers are kept, and never move.
class OpCandidates {
 public:
  OpCandidates(const Op& op, Candidates& all);

  /// The choices that take operands with these layouts.
  const std::vector<Choice>& given(const Layouts& operands);
  /// The same question, answered afresh with what was refused.
  std::vector<Choice> explore(const Layouts& operands, std::vector<Refusal>* refusals = nullptr);
  /// The choice with every tensor in DRAM. Fails with the broken rule if there is none, as then nothing else helps.
  const Choice& in_dram(const Op& op);

  bool describes(const Op& op) const;

 private:
  struct Hash {
    size_t operator()(const Layouts& layouts) const;
  };

  void try_result(const Layout& result, std::vector<Choice>& choices, std::vector<Refusal>* refusals);

  Candidates& all_;
  OpCall call_;
  CallTypes types_;
  std::unordered_map<Layouts, std::vector<Choice>, Hash> answers_;
};

class Candidates {
 public:
  Candidates(Device device, Breadth breadth, int64_t max_layouts)
      : device(std::move(device)), breadth(breadth), max_layouts_(max_layouts) {}

  OpCandidates& of(const Op& op);
  /// The sharded layouts of a type that use the most cores.
  const Layouts& pool(const TensorType& type);

  const Device device;
  const Breadth breadth;

 private:
  int64_t max_layouts_;
  std::multimap<Ints, OpCandidates> ops_;  // by their shapes and integer attributes
  std::map<std::pair<int64_t, int64_t>, Layouts> pools_;
};

/// The layouts that an op's operands have now.
Layouts operand_layouts(const Op& op);

/// A policy's decisions: a choice for each op that runs on the device.
using Assignment = std::unordered_map<const Op*, const Choice*>;

}  // namespace tessel
