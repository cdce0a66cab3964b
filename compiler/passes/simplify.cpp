#include "compiler/passes/simplify.h"

#include "compiler/passes/simplify/rules.h"

namespace tessel {

Rules with_simplification(std::vector<Rules> families) {
  families.insert(families.begin(), {folding_rules(), algebra_rules(), movement_rules(), indexing_rules()});
  Rules all;
  for (const Rules& family : families) all.append_range(family);
  return all;
}

void simplify_function(Function& function) { rewrite(function, with_simplification({})); }

void simplify(Module& module, Remarks& /*remarks*/) {
  for (Function& function : module.entries) simplify_function(function);
}

}  // namespace tessel
