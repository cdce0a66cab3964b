#include "compiler/passes/simplify.h"

#include "compiler/ir/rewriter.h"

namespace tessel {

void simplify_function(Function& function) { rewrite(function, {}); }

void simplify(Module& module, Remarks& /*remarks*/) {
  for (Function& function : module.entries) simplify_function(function);
}

}  // namespace tessel
