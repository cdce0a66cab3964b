#pragma once

#include "compiler/ir/rewriter.h"

namespace tessel {

// One family of rules to a file. None changes a result, but for the sign of a zero or the last bit of a power.
Rules folding_rules();
Rules algebra_rules();
Rules movement_rules();
Rules indexing_rules();

}  // namespace tessel
