#pragma once

#include "compiler/passes/attention/path.h"
#include "compiler/passes/view.h"

namespace tessel {

/// Ends the attempt to fuse one block. The message completes "not fused, because".
struct NotAttention {
  std::string reason;
};

[[noreturn]] void refuse(const Op& op, std::string_view why);

/// Follows the scores' axes from the first product to the second, through whatever movement lies between, and so finds
/// which of them are batch, heads, queries and keys. Everything it returns is in the `[B,H,S,T]` order of `sdpa`.
class AttentionAxes {
 public:
  /// `path` leads from the first product through one softmax, and ends at the second product.
  explicit AttentionAxes(const Path& path);

  Value queries() const;
  Value keys() const;
  Value values() const;
  /// Another operand of the op at `path[link]`, with size 1 along the axes that it does not vary on.
  Value beside(size_t link, Value operand) const;
  /// What the second product gives, from the result of `sdpa`.
  Value restore(Value result) const;

 private:
  void follow(const Path& path);
  void push(const Op& op, const Move& move);
  void find_keys(const Op& softmax, const Factors& normalized);
  void find_queries(const Path& path);
  int64_t find_batch(const Path& path) const;

  Value in_weight_order(size_t link, Value operand) const;
  /// Operand `side` of the first product as `[batch..., rows, D]`.
  Value first_operand(size_t side) const;
  /// `[rows..., X]` in the second product's order, as `[B,H,S,X]`.
  Value split_rows(Value x) const;

  const Op& first_;
  const Link second_;
  std::vector<Move> moves_;                       // from the first product's result to `[batch..., rows, keys]`
  std::vector<std::pair<size_t, Shape>> places_;  // of each link's result: how many moves precede it, and its shape
  View view_;                                     // of those moves

  size_t key_side_ = 1;  // which operand of the first product holds the keys
  int64_t keys_ = 1;
  Factors rows_;              // the second product's rows, over the first one's
  int64_t shared_ = 1;        // how many consecutive rows have the same keys and values
  int64_t folded_ = 1;        // how many heads those rows hold
  bool heads_inner_ = false;  // they alternate by head, not by query
  int64_t batch_ = 1;
};

}  // namespace tessel
