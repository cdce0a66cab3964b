#include "compiler/tenstorrent/layout/shortlist.h"

#include <algorithm>
#include <map>

namespace tessel {
namespace {

constexpr size_t kFinest = 2, kFinestEven = 3;
/// A layout is dropped if another uses over this many times as many cores, unless the tensor is one row of tiles.
constexpr int64_t kMaxCoreRatio = 3;

/// The shard sizes that have been accepted for one axis. They are offered smallest first.
class ShardSizes {
 public:
  bool admit(int64_t size, int64_t part, size_t more_even) {
    if (std::ranges::contains(parts_, part)) return true;
    const bool even = size % part == 0;
    if (parts_.size() >= kFinest && (!even || even_ >= kFinestEven + more_even)) return false;
    parts_.push_back(part);
    even_ += even;
    return true;
  }

 private:
  Ints parts_;
  size_t even_ = 0;
};

}  // namespace

std::vector<Layout> shortlist(const TensorType& type, const Device& device) {
  std::vector<Layout> all = sharded_layouts(type, device), chosen;
  if (all.empty()) return chosen;
  const auto [height, width] = physical_extent(type);
  const int64_t most_cores = all.front().cores;
  // A product of one row steps along K by at most one shard, so a few wide shards may be fastest.
  const bool one_row = height <= kTile;
  std::map<Sharding, ShardSizes> heights, widths;
  for (const Layout& layout : all) {
    const Extent parts = shard_counts(layout);
    const bool is_duplicate = layout.sharding == Sharding::Block && (parts.height == 1 || parts.width == 1) &&
                              (height <= kTile || width <= kTile);
    if (is_duplicate || (layout.cores * kMaxCoreRatio < most_cores && !(one_row && layout.cores >= 4))) continue;
    const bool tall = heights[layout.sharding].admit(height, layout.shard[0], 0);
    if (widths[layout.sharding].admit(width, layout.shard[1], one_row ? 3 : 0) && tall) chosen.push_back(layout);
  }
  return chosen;
}

}  // namespace tessel
