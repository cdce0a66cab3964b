#pragma once

#include "compiler/ops/attention.h"

namespace tessel {

/// The input of a decoder step that holds its token ids, as `[batch, tokens]`.
Value token_input(const Function& step);

/// Rebuilds fused decoder steps over state that is updated in place. The first step that it sees must fill the cache.
class CacheRewriter {
 public:
  explicit CacheRewriter(int64_t capacity) : capacity_(capacity) {}

  /// `step` follows `past` tokens, and its last input is the position. `entry` is empty.
  void rewrite(const Function& step, int64_t past, Function& entry);

  const std::vector<State>& states() const { return states_; }

 private:
  class Copy;
  /// What only a full cache shows of an attention block.
  struct Block {
    std::optional<int64_t> band_low{};
    Weight key_bias{};
  };

  int64_t capacity_;
  std::vector<State> states_;
  std::vector<Block> blocks_;
};

}  // namespace tessel
