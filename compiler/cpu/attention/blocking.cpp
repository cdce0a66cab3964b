#include "compiler/cpu/attention/blocking.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/cpu/kernel_builder.h"

namespace tessel::cpu {
namespace {

int64_t knob(const char* name, int64_t value) { return getenv(name) ? atol(getenv(name)) : value; }
const int64_t kKeys = knob("BK", 96);
const int64_t kDecodingKeys = knob("DK", 64);
constexpr int64_t kStackedRows = 16;
/// Decoding aims at this many tasks, with no fewer keys for each.
constexpr int64_t kDecodingTasks = 12, kSplitKeys = 256;

/// Small blocks of queries read K and V more often. Large ones compute more that is masked or that overlaps.
int64_t queries_per_task(const Attention& attention, const InstructionSet& set) {
  const int64_t queries = attention.queries();
  const auto seen = static_cast<double>(attention.band_low && attention.band_high
                                            ? std::clamp<int64_t>(*attention.band_high - *attention.band_low, 1, attention.keys())
                                            : attention.keys() / 2 + 1);
  const auto cost = [&](int64_t block) {
    const double masked = attention.banded() ? (attention.band_low && attention.band_high ? block : block / 2) / seen : 0;
    return ceil_div(queries, block) * (round_up(block, set.lanes) + 2) * (1 + masked);
  };
  int64_t best = std::min(queries, 2 * set.lanes);
  for (int64_t block = best; block <= 64; block += set.lanes)
    if (cost(std::min(block, queries)) < cost(best)) best = std::min(block, queries);
  return knob("BQ", best);
}

}  // namespace

Blocking choose_blocking(const Attention& attention, const InstructionSet& set) {
  const int64_t keys = attention.keys(), queries = attention.queries();
  if (queries >= set.lanes) {
    const int64_t block = queries_per_task(attention, set);
    const int64_t most = attention.banded() ? std::min(keys, kKeys) : even_block(keys, kKeys * 4 / 3);
    return {true, 1, block, most, std::min(keys, std::clamp<int64_t>(block, 16, 48))};
  }
  const int64_t group = attention.q.dim(1) / attention.k.dim(1);
  int64_t heads = std::min(group, kStackedRows / queries);
  while (group % heads != 0) --heads;
  const int64_t tasks = attention.q.dim(0) * attention.q.dim(1) / heads;
  const int64_t splits = std::max<int64_t>(std::min(ceil_div(kDecodingTasks, tasks), keys / kSplitKeys), 1);
  return {false, heads, queries, std::min(keys, kDecodingKeys), std::min(keys, kDecodingKeys / 2), splits};
}

}  // namespace tessel::cpu
