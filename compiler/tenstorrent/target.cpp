#include "compiler/target.h"

#include "compiler/tenstorrent/cost/estimate.h"
#include "compiler/tenstorrent/device.h"
#include "compiler/tenstorrent/layout/layout.h"
#include "compiler/tenstorrent/lower/lower.h"
#include "compiler/tenstorrent/ops/device_op.h"
#include "compiler/tenstorrent/plan/checker.h"
#include "compiler/tenstorrent/plan/plan.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// Leaves a module for another target as it is.
template <void (*pass)(Module&, Remarks&)>
void on_cards(Module& module, Remarks& remarks) {
  if (tenstorrent_target().is_chosen(module.options)) pass(module, remarks);
}

constexpr Pass kPasses[] = {
    {"legal-layouts", on_cards<list_legal_layouts>, "list each op's layouts, and why the others are refused"},
    {"estimate", on_cards<list_estimates>, "estimate the time of each op and each entry"},
};

class TenstorrentTarget : public Target {
 public:
  /// A device that the user describes may have any other name.
  bool is_chosen(const Options& options) const override { return !cpu_target().is_chosen(options); }
  std::string resolve_name(const std::string& name) const override { return builtin_device(name).name; }
  UsedOptions used_options() const override { return {.arithmetic = true, .layouts = true}; }
  bool is_imitated() const override { return true; }

  void lower(Module& module, Remarks& remarks) const override { tessel::lower(module, remarks); }
  void choose_layouts(Module& module, Remarks& remarks) const override {
    tessel::choose_layouts(module, remarks);
    prepare_calls(module);
  }
  void plan_memory(Module& module, Remarks&) const override { tessel::plan_memory(module); }

  void check_plan(const Module& module) const override { tessel::check_plan(module); }
  void check_lowered(const Op& op) const override {
    require(!op.has(OpDef::kCpuOnly), "only the cpu target has generated kernels");
    require(!op.touches_device() || op.is(ops::return_) || find_device_op(op.def), "the device has no such op");
  }

  std::span<const Pass> passes() const override { return kPasses; }
};

}  // namespace

const Target& tenstorrent_target() {
  static const TenstorrentTarget target;
  return target;
}

TargetChoice parse_target(std::string_view json) {
  const Device device = find_device(parse_device(json).name, json);  // which checks the cost constants too
  require(tenstorrent_target().is_chosen({.target = device.name}), "a device cannot be named {:?}", device.name);
  return {device.name, to_json(device)};
}

}  // namespace tessel
