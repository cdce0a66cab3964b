#pragma once

// All that the pipeline knows of a target. Each one implements it in its own folder.

#include "compiler/pipeline.h"

namespace tessel {

/// The options that only some targets read.
struct UsedOptions {
  bool processor = false;   // `cpu`
  bool arithmetic = false;  // `activations`, `fidelity` and `sums`; without them it computes in f32
  bool layouts = false;     // `layout_policy`, `max_legal_layouts` and `overrides`
};

class Target {
 public:
  virtual ~Target() = default;

  /// Whether these options ask for this target.
  virtual bool is_chosen(const Options& options) const = 0;
  /// The name as `Options::target` spells it. Fails with the list of names.
  virtual std::string resolve_name(const std::string& name) const = 0;
  virtual UsedOptions used_options() const = 0;
  /// Whether this machine only imitates the target when it runs a program.
  virtual bool is_imitated() const = 0;

  // Its stages, in order.
  virtual void lower(Module& module, Remarks& remarks) const = 0;
  virtual void choose_layouts(Module& module, Remarks& remarks) const = 0;
  virtual void plan_memory(Module& module, Remarks& remarks) const = 0;

  /// Fails unless the memory plan is sound. It shares no logic with the planner.
  virtual void check_plan(const Module& module) const = 0;
  /// Fails if a lowered module may not hold this op.
  virtual void check_lowered(const Op& op) const = 0;

  /// Further passes, which only `tessel opt` runs.
  virtual std::span<const Pass> passes() const = 0;
  /// The ops that it adds to the catalog, for IR text.
  virtual std::span<const OpType> own_ops() const { return {}; }
};

const Target& cpu_target();
const Target& tenstorrent_target();

std::span<const Target* const> all_targets();
const Target& target_of(const Options& options);

/// The values of `Options::target` and `Options::device`.
struct TargetChoice {
  std::string name, description;
};
/// Reads the JSON that describes a device which is not built in.
TargetChoice parse_target(std::string_view json);

}  // namespace tessel
