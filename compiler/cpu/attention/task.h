#pragma once

#include "compiler/cpu/attention/blocking.h"
#include "compiler/cpu/attention/softmax.h"
#include "compiler/cpu/kernel_builder.h"

namespace tessel::cpu {

/// Keys from `first` up to `end`, both i64 scalars.
struct KeyRange {
  Value first, end;
};

/// One task of an attention kernel: its queries, the tiles that it loads, and the masks that it computes.
class AttentionTask {
 public:
  /// Splits the kernel's tasks over queries, heads and batch entries. With `keeps_band`, the band acts as `keep` too.
  AttentionTask(const Attention& attention, const Blocking& blocking, bool keeps_band, KernelBuilder& kernel);

  /// Without a bias nothing can overflow, so `q` takes the factor that turns exp into exp2.
  bool base_two() const;
  /// The scaled queries.
  Value q() const { return q_; }
  /// Its queries' rows of a tensor that broadcasts to `[B,H,S,n]`, oriented.
  Value load_rows(Value tensor, Value first, int64_t count);
  /// The keys or values of its head, as `[count, size]`.
  Value load_keys(Value tensor, Value first, int64_t count);
  const Values& row_starts() const { return rows_.starts; }
  /// `[rows, n]` as the kernel holds it, or back.
  Value oriented(Value tile) const { return blocking_.transposed && tile.rank() == 2 ? swap_axes(tile, 0, 1) : tile; }

  /// The keys in the band of some of its queries, and of all of them.
  KeyRange seen_by_any();
  KeyRange seen_by_all();

  RunningSoftmax start(bool with_sink);
  /// Takes in `count` keys that are in the band of every query.
  RunningSoftmax attend(const RunningSoftmax& state, Value first, int64_t count);
  /// Takes in the first `count` keys of `range`, or all if it has fewer, but none of `done`.
  RunningSoftmax attend_masked(const RunningSoftmax& state, KeyRange range, int64_t count, KeyRange done = {});

 private:
  AttendBlock block(const RunningSoftmax& state, Value first, int64_t count);
  KeyRange band(int64_t first_query, int64_t last_query);
  Value numbers(const Shape& shape, int64_t period);

  const Attention& attention_;
  const Blocking& blocking_;
  bool keeps_band_;
  KernelBuilder& kernel_;
  Box rows_;      // over batch entries, heads and queries
  Value centre_;  // the key that its first query is level with
  Value q_;
};

}  // namespace tessel::cpu
