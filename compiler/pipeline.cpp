#include "compiler/ir/verifier.h"
#include "compiler/ops/attention.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/simplify.h"
#include "compiler/target.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

void record_attention(Function& function) {
  function.attention.clear();
  for (const Op* op : function.all_ops()) {
    if (!op->is(ops::sdpa)) continue;
    const Attention block = Attention::of(*op);
    function.attention.push_back({block.source, block.causal(), block.k.dim(1), "sdpa"});
  }
}

void lower(Module& module, Remarks& remarks) {
  for (Function& function : module.entries) record_attention(function);
  target_of(module.options).lower(module, remarks);
}

void choose_layouts(Module& module, Remarks& remarks) { target_of(module.options).choose_layouts(module, remarks); }
void plan_memory(Module& module, Remarks& remarks) { target_of(module.options).plan_memory(module, remarks); }
void check_plan(Module& module, Remarks&) { target_of(module.options).check_plan(module); }

// clang-format off
const std::vector<Pass> kStages{
    {"simplify", simplify,       "fold constants and remove exporter clutter"},
    {"fuse",     fuse,           "find attention, norms and layers spelled as small ops"},
    {"lower",    lower,          "keep only the ops and dtypes that the target has"},
    {"layout",   choose_layouts, "pick memory and program configs, inserting moves"},
    {"plan",     plan_memory,    "give tensors their addresses, in L1 or the cpu's arena"},
};

// clang-format on

const std::vector<Pass>& other_passes() {
  static const std::vector<Pass> passes = [] {
    std::vector<Pass> all{{"check-plan", check_plan, "check a memory plan without changing it"}};
    for (const Target* target : all_targets()) all.append_range(target->passes());
    return all;
  }();
  return passes;
}

std::string names(const std::vector<Pass>& passes) {
  std::string text;
  for (const Pass& pass : passes) text += fmt::format("\n  {:<21}{}", pass.name, pass.purpose);
  return text;
}

}  // namespace

std::span<const Pass> stages() { return kStages; }

const Pass& find_pass(std::string_view name) {
  for (const auto* passes : {&kStages, &other_passes()})
    if (auto found = std::ranges::find(*passes, name, &Pass::name); found != passes->end()) return *found;
  fail("there is no pass '{}'; the passes are:{}{}", name, names(kStages), names(other_passes()));
}

int64_t stage_number(std::string_view name) {
  if (name == "import") return 0;
  auto found = std::ranges::find(kStages, name, &Pass::name);
  if (found == kStages.end()) fail("there is no stage '{}'; the stages are import, and then:{}", name, names(kStages));
  return found - kStages.begin() + 1;
}

void run_pass(const Pass& pass, Module& module, Remarks& remarks) {
  pass.run(module, remarks);
  // A stage that `opt` runs out of turn does not count, but for `lower`, which changes the ops that a module may hold.
  const auto next = kStages.begin() + stage_number(module.stage);
  if (pass.run == lower ? stage_number(module.stage) < stage_number(pass.name)
                        : next != kStages.end() && &pass == &*next)
    module.stage = pass.name;
  with_context([&] { return fmt::format("the pass '{}' left invalid IR", pass.name); }, [&] { verify(module); });
}

void run_stages(Module& module, std::string_view last, Remarks& remarks, const std::function<void()>& after_each) {
  if (module.stage == "plan") check_plan(module, remarks);  // a dumped plan may have been edited
  for (int64_t done = stage_number(module.stage); done < stage_number(last); ++done) {
    run_pass(kStages[done], module, remarks);
    after_each();
  }
}

}  // namespace tessel
