#include "compiler/layout/layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "compiler/layout/commit.h"
#include "compiler/layout/greedy.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

Assignment assign_dram(const Function& function, Candidates& candidates) {
  Assignment assignment;
  for (const Op* op : function.all_ops())
    if (runs_on_device(*op)) assignment[op] = &candidates.of(*op).in_dram(*op);
  return assignment;
}

struct Policy {
  std::string_view name;
  Breadth breadth;
  Assignment (*assign)(const Function&, Candidates&);
};

constexpr Policy kPolicies[] = {
    {"greedy", Breadth::Recipes, assign_greedily},
    {"dram", Breadth::Defaults, assign_dram},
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
  if (options.targets_cpu()) return;
  Candidates candidates(find_device(options.target, options.device), policy->breadth, options.max_legal_layouts);
  for (Function& function : module.entries) {
    remove_moves(function);
    commit(function, policy->assign(function, candidates), candidates, remarks);
  }
}

}  // namespace tessel
