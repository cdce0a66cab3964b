#pragma once

// Enumerates the legal ways to run each op. A layout policy chooses among them.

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
  double us = 0;  // the estimated time; only the search asks for it
};

/// Choices with the same result layouts are adjacent. For the search they form a Pareto front: each is slower than the
/// one before it, but needs less L1.
using Choices = std::vector<Choice>;

/// Why a result layout has no choice.
struct Refusal {
  Layout result;
  std::string_view rule;
  /// The op never takes such layouts or such a config. That tells a user less than a rule about sizes does.
  bool unsupported = false;
};

class Candidates;

/// The candidates of an op, shared by all ops that are equal to it. Answers are cached, and pointers to them stay
/// valid.
class OpCandidates {
 public:
  OpCandidates(const Op& op, Pins op_pins, Candidates& all);

  /// The choices that take operands with these layouts, and satisfy the pins.
  const Choices& choices_for(const Layouts& operands);
  /// The same without the cache. With `refusals`, it tries every result layout and reports those that it refuses.
  Choices enumerate(const Layouts& operands, std::vector<Refusal>* refusals = nullptr);
  /// The choice with every tensor in DRAM. If there is none, it fails with the broken rule.
  const Choice& in_dram(const Op& op);

  bool describes(const Op& op) const;

  const Pins pins;

 private:
  void try_result(const Layout& result, Choices& choices, std::vector<Refusal>* refusals);
  Layouts tuned_results(const TensorType& result, bool all) const;

  Candidates& all_;
  OpCall call_;
  CallTypes types_;
  std::unordered_map<Layouts, Choices, LayoutHash> cache_;
};

class Candidates {
 public:
  Candidates(Device description, Tuning tuning, int64_t max_layouts)
      : machine(std::move(description)), tuning(tuning), max_layouts_(max_layouts) {}

  OpCandidates& of(const Op& op);
  /// The sharded layouts to try for a type, those on the most cores first. The search gets a few of each kind.
  const Layouts& shardings(const TensorType& type);

  const Machine machine;
  const Device& device = machine.device;
  const Tuning tuning;
  std::unordered_map<const Op*, Pins> pins;

 private:
  int64_t max_layouts_;
  std::multimap<Ints, OpCandidates> ops_;  // by their shapes and integer attributes
  std::map<Ints, Layouts> shardings_;
};

inline bool is_product(const OpCall& op) { return op.is(ops::matmul, ops::linear); }

/// The least reach that an op needs in order to use a tensor with this layout.
Reach reach_of(const Layout& layout);

/// The layouts that an op's operands have now.
Layouts operand_layouts(const Op& op);

/// A policy's decisions: a choice for each op that runs on the device.
using Assignment = std::unordered_map<const Op*, const Choice*>;

}  // namespace tessel
