#include "compiler/target.h"

#include "compiler/cpu/lower.h"
#include "compiler/cpu/plan.h"
#include "compiler/cpu/plan_checker.h"
#include "compiler/cpu/tile_ops.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

constexpr Pass kPasses[] = {
    {"tile-attention", cpu::tile_attention_pass, "turn sdpa into a loop over blocks of keys, as lower does for cpu"},
    {"decompose-attention", cpu::decompose_attention_pass, "spell each such block as products and an online softmax"},
};

class CpuTarget : public Target {
 public:
  bool is_chosen(const Options& options) const override { return options.target == "cpu"; }
  std::string resolve_name(const std::string& name) const override { return name; }
  UsedOptions used_options() const override { return {.processor = true}; }
  bool is_imitated() const override { return false; }

  void lower(Module& module, Remarks&) const override { cpu::lower(module); }
  void choose_layouts(Module&, Remarks&) const override {}  // every tensor is dense, in host memory
  void plan_memory(Module& module, Remarks&) const override { cpu::plan_memory(module); }

  void check_plan(const Module& module) const override { cpu::check_plan(module); }
  void check_lowered(const Op& op) const override {
    require(!op.has(OpDef::kDeviceOnly) && !op.touches_device(), "the cpu target has no device");
  }

  std::span<const Pass> passes() const override { return kPasses; }
  std::span<const OpType> own_ops() const override { return ops::kTileOps; }
};

}  // namespace

const Target& cpu_target() {
  static const CpuTarget target;
  return target;
}

}  // namespace tessel
