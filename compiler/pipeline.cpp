#include "compiler/pipeline.h"

#include <algorithm>

#include "compiler/cost/estimate.h"
#include "compiler/cpu/lower.h"
#include "compiler/ir/verifier.h"
#include "compiler/layout/layout.h"
#include "compiler/lower/lower.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/simplify.h"
#include "compiler/plan/checker.h"
#include "compiler/plan/plan.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

// clang-format off
const std::vector<Pass> kStages{
    {"simplify", simplify,       "fold constants and remove exporter clutter"},
    {"fuse",     fuse,           "find attention, norms and layers spelled as small ops"},
    {"lower",    lower,          "keep only the ops and dtypes that the target has"},
    {"layout",   choose_layouts, "pick memory and program configs, inserting moves"},
    {"plan",     plan_memory,    "free buffers and give every L1 tensor its address"},
};

const std::vector<Pass> kOtherPasses{
    {"legal-layouts", list_legal_layouts, "list each op's layouts, and why the others are refused"},
    {"estimate",      list_estimates,     "estimate the time of each op and each entry"},
    {"check-plan",    check_plan,         "check a memory plan without changing it"},
    {"tile-attention",      cpu::tile_attention_pass,      "turn sdpa into a loop over blocks of keys, as lower does for cpu"},
    {"decompose-attention", cpu::decompose_attention_pass, "spell each such block as products and an online softmax"},
};
// clang-format on

std::string names(const std::vector<Pass>& passes) {
  std::string text;
  for (const Pass& pass : passes) text += fmt::format("\n  {:<21}{}", pass.name, pass.purpose);
  return text;
}

}  // namespace

std::span<const Pass> stages() { return kStages; }

const Pass& find_pass(std::string_view name) {
  for (const auto* passes : {&kStages, &kOtherPasses})
    if (auto found = std::ranges::find(*passes, name, &Pass::name); found != passes->end()) return *found;
  fail("there is no pass '{}'; the passes are:{}{}", name, names(kStages), names(kOtherPasses));
}

int64_t stage_number(std::string_view name) {
  if (name == "import") return 0;
  auto found = std::ranges::find(kStages, name, &Pass::name);
  if (found == kStages.end()) fail("there is no stage '{}'; the stages are import, and then:{}", name, names(kStages));
  return found - kStages.begin() + 1;
}

void run_pass(const Pass& pass, Module& module, Remarks& remarks) {
  pass.run(module, remarks);
  with_context([&] { return fmt::format("the pass '{}' left invalid IR", pass.name); }, [&] { verify(module); });
}

void run_stages(Module& module, std::string_view last, Remarks& remarks, const std::function<void()>& after_each) {
  if (module.stage == "plan") check_plan(module, remarks);  // a dumped plan may have been edited
  for (int64_t done = stage_number(module.stage); done < stage_number(last); ++done) {
    run_pass(kStages[done], module, remarks);
    module.stage = kStages[done].name;
    after_each();
  }
}

}  // namespace tessel
