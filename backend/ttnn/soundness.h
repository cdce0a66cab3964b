#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// Fails, asking for a recompile, if a call would not launch or would compute something else on TTNN's kernels. An
/// earlier Tessel knew fewer of their rules.
void require_sound_on_kernels(const Program& program);

}  // namespace tessel
