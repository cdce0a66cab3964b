#pragma once

// The steps that turn attention, however it is spelled, into `sdpa`. docs/attention.md follows them in order.

#include "compiler/ir/rewriter.h"
#include "compiler/pipeline.h"

namespace tessel {

/// Any f32 score that is added to a number this large leaves it unchanged, so adding it is the same as selecting it.
inline constexpr double kAbsorbing = 1e30;

/// Why a softmax between two products stays as it is.
struct NearMiss {
  std::string source;
  std::string reason;
};

/// Joins a cache's own products with those of the new tokens.
Rules split_cache_rules();

/// Replaces each softmax between two contractions by an `sdpa` with one dense mask, if that keeps its meaning.
std::vector<NearMiss> recognize_attention(Function& function);

/// Moves scales, casts, head repeats and mask broadcasts from an `sdpa`'s operands into the op.
Rules attention_operand_rules();

/// Finds the causal or sliding band in each mask, and leaves only the rest of it as tensors. A step that is
/// `generating` must give what the model gives one token at a time, when later keys do not exist yet.
void analyze_masks(Function& function, bool generating);

void explain_attention(const Function& function, const std::vector<NearMiss>& refusals, Remarks& remarks);

}  // namespace tessel
