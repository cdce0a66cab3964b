#pragma once

#include "compiler/ops/attention.h"

namespace tessel {

/// For a target that can only add a mask: the same attention without `keep`, if the keys that it drops are masked
/// anyway. A query that keeps no key is zeroed, which makes its scores equal, as selecting the fill does.
std::optional<Attention> without_keep(Attention attention);

}  // namespace tessel
