#include "compiler/tenstorrent/layout/layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "compiler/tenstorrent/layout/commit.h"
#include "compiler/tenstorrent/layout/greedy.h"
#include "compiler/tenstorrent/layout/norm_gains.h"
#include "compiler/tenstorrent/layout/padding.h"
#include "compiler/tenstorrent/layout/pins.h"
#include "compiler/tenstorrent/layout/search/search.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// Lets the stage run again on its own output.
void forget_layouts(Function& function) {
  remove_moves(function);
  for (const Op* op : function.all_ops())
    for (Value result : op->results())
      if (result.layout().on_device()) result.set_layout(interleaved(result.layout(), Buffer::Dram));
}

/// A baseline chooses with no regard for other live tensors, and `commit` then repairs what does not fit.
template <Assignment (*assign)(const Function&, Candidates&)>
void baseline(Module& module, Candidates& candidates, Remarks& remarks) {
  for (Function& function : module.entries) commit(function, assign(function, candidates), candidates, remarks);
}

struct Policy {
  std::string_view name;
  Tuning tuning;
  void (*run)(Module&, Candidates&, Remarks&);
};

constexpr Policy kPolicies[] = {
    {"search", Tuning::Tuned, search_layouts},
    {"greedy", Tuning::Recipes, baseline<assign_greedily>},
    {"dram", Tuning::Defaults, baseline<assign_dram>},
};

}  // namespace

void choose_layouts(Module& module, Remarks& remarks) {
  const Options& options = module.options;
  const Policy* policy = std::ranges::find(kPolicies, options.layout_policy, &Policy::name);
  if (policy == std::end(kPolicies)) {
    fail("there is no layout policy '{}'; the choices are {}", options.layout_policy,
         fmt::join(kPolicies | std::views::transform(&Policy::name), ", "));
  }
  require(options.max_legal_layouts >= 0, "--max-legal-layouts cannot be negative");
  Candidates candidates(find_device(options.target, options.device), policy->tuning, options.max_legal_layouts);
  for (Function& function : module.entries) forget_layouts(function);
  apply_overrides(module, candidates, remarks);
  for (Function& function : module.entries) set_padding(function, candidates.device);
  policy->run(module, candidates, remarks);
  for (Function& function : module.entries) offset_norm_gains(function);
}

}  // namespace tessel
