#pragma once

// The legal ways to run each op. Ranking them is a policy's business.

#include <map>
#include <unordered_map>

#include "compiler/overrides.h"
#include "compiler/tenstorrent/cost/cost.h"
#include "compiler/tenstorrent/layout/program_configs.h"
#include "compiler/tenstorrent/ops/call_types.h"

namespace tessel {

/// One for each operand or result. Absent and host tensors have the default layout.
using Layouts = std::vector<Layout>;

struct LayoutHash {
  uint64_t operator()(const Layout& layout, uint64_t seed = 0) const;
  uint64_t operator()(const Layouts& layouts) const;
};

/// One way to run an op, which is legal and fits an otherwise empty L1.
struct Choice {
  Layouts operands;
  Layouts results;
  ProgramConfig config;
  Verdict needs;
  double us = 0;  // estimated, among tuned candidates
};

/// Those with the same results are neighbours. Among tuned ones, each is then slower than the last but needs less L1.
using Choices = std::vector<Choice>;

/// Why a result layout has no choice.
struct Refusal {
  Layout result;
  std::string_view rule;
};

class Candidates;

/// The candidates of an op, shared by all ops that are equal to it. Answers are kept, and never move.
class OpCandidates {
 public:
  OpCandidates(const Op& op, Pins op_pins, Candidates& all);

  /// The choices that take operands with these layouts, and keep to the pins.
  const Choices& given(const Layouts& operands);
  /// The same question, answered afresh. With `refusals`, it tries every result layout and says what was refused.
  Choices explore(const Layouts& operands, std::vector<Refusal>* refusals = nullptr);
  /// The choice with every tensor in DRAM. Fails with the broken rule if there is none, as then nothing else helps.
  const Choice& in_dram(const Op& op);

  bool describes(const Op& op) const;

  const Pins pins;

 private:
  void try_result(const Layout& result, Choices& choices, std::vector<Refusal>* refusals);
  Layouts tuned_results(const TensorType& result, bool all) const;

  Candidates& all_;
  OpCall call_;
  CallTypes types_;
  std::unordered_map<Layouts, Choices, LayoutHash> answers_;
};

class Candidates {
 public:
  Candidates(Device description, Breadth breadth, int64_t max_layouts)
      : machine(std::move(description)), breadth(breadth), max_layouts_(max_layouts) {}

  OpCandidates& of(const Op& op);
  /// The sharded layouts of a type that use the most cores; among tuned candidates, a few of each kind.
  const Layouts& pool(const TensorType& type);

  const Machine machine;
  const Device& device = machine.device;
  const Breadth breadth;
  std::unordered_map<const Op*, Pins> pins;

 private:
  int64_t max_layouts_;
  std::multimap<Ints, OpCandidates> ops_;  // by their shapes and integer attributes
  std::map<Ints, Layouts> pools_;
};

inline bool is_product(const OpCall& op) { return op.is(ops::matmul, ops::linear); }

/// The layouts that an op's operands have now.
Layouts operand_layouts(const Op& op);

/// A policy's decisions: a choice for each op that runs on the device.
using Assignment = std::unordered_map<const Op*, const Choice*>;

}  // namespace tessel
