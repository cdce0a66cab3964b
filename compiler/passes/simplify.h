#pragma once

#include "compiler/ir/rewriter.h"
#include "compiler/pipeline.h"

namespace tessel {

/// Folds constants, removes exporter clutter, and gives data movement one spelling, so that later passes see meaning.
void simplify(Module& module, Remarks& remarks);

/// The same for a pass that has left clutter of its own. All tensors must still be on the host.
void simplify_function(Function& function);

/// The rules of this pass, followed by those of `families`.
Rules with_simplification(std::vector<Rules> families);

}  // namespace tessel
