#include "compiler/cpu/attention/blocking.h"

#include <algorithm>

#include "compiler/cpu/kernel_builder.h"

namespace tessel::cpu {
namespace {

/// A block's scores, or its transposed keys, stay in the first-level cache.
constexpr int64_t kKeys = 96, kDecodingKeys = 64;
/// One query only streams through its keys, and the longer the faster.
constexpr int64_t kStreamedKeys = 512;
constexpr int64_t kStackedRows = 16;
/// Decoding splits long keys to have this many tasks.
constexpr int64_t kDecodingTasks = 12;

/// Small blocks of queries read K and V more often. Large ones compute more that is masked or that overlaps.
int64_t queries_per_task(const Attention& attention, const InstructionSet& set) {
  const int64_t queries = attention.queries();
  const bool window = attention.band_low && attention.band_high;
  const double seen =
      window ? std::clamp<int64_t>(*attention.band_high - *attention.band_low, 1, attention.keys()) : attention.keys();
  const auto cost = [&](int64_t block) {
    const int64_t vectors = ceil_div(block, set.lanes);
    // An odd vector makes poor use of the registers.
    return ceil_div(queries, block) * (vectors + (vectors % 2 == 1 ? 0.4 : 0.1)) *
           (attention.banded() ? 1 + block / seen : 1);
  };
  int64_t best = std::min(queries, 2 * set.lanes);
  for (int64_t block = best; block <= std::max<int64_t>(48, 4 * set.lanes); block += set.lanes)
    if (cost(std::min(block, queries)) < cost(best)) best = std::min(block, queries);
  return best;
}

}  // namespace

Blocking choose_blocking(const Attention& attention, const InstructionSet& set) {
  const int64_t keys = attention.keys(), queries = attention.queries();
  if (queries >= set.lanes) {
    const int64_t block = queries_per_task(attention, set);
    const int64_t most = attention.banded() ? std::min(keys, kKeys) : even_block(keys, kKeys + 4);
    return {true, 1, block, most, std::min(keys, std::clamp<int64_t>(block, 16, 48))};
  }
  const int64_t group = attention.q.dim(1) / attention.k.dim(1);
  int64_t heads = std::min(group, kStackedRows / queries);
  while (group % heads != 0) --heads;
  const int64_t tasks = attention.q.dim(0) * attention.q.dim(1) / heads;
  const bool alone = heads * queries == 1;
  const int64_t block = alone ? kStreamedKeys : kDecodingKeys, edge = alone ? 64 : 32;
  const int64_t splits = std::max<int64_t>(std::min(ceil_div(kDecodingTasks, tasks), keys / (4 * block)), 1);
  return {false, heads, queries, std::min(keys, block), std::min(keys, edge), splits};
}

}  // namespace tessel::cpu
