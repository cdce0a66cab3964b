#pragma once

#include "compiler/passes/attention/score_bounds.h"

namespace tessel {

/// For a target that can only add a mask: the same attention without `keep`.
Attention without_keep(Attention attention, ScoreBounds& scores);

}  // namespace tessel
