#pragma once

// Which floats bf16 would ruin, judged by what they are used for. docs/precision.md gives the reasoning.

#include <unordered_set>

#include "compiler/passes/ranges.h"
#include "compiler/pipeline.h"
#include "compiler/tenstorrent/lower/precision.h"

namespace tessel {

struct Exactness {
  /// These stay f32 on the device.
  std::unordered_set<Value> floats;
  /// The ops that the device cannot do precisely enough, each with the reason. It is empty for those that only lead up
  /// to such an op.
  std::unordered_map<const Op*, std::string> on_host;
  /// The layers whose last steps must be ops of their own, so that they can be f32.
  std::vector<Op*> to_spell_out;
  /// Why floats stay f32.
  Remarks remarks;
};

Exactness find_exactness(const Block& block, const Ranges& ranges, const Precision& precision);

}  // namespace tessel
