#include "compiler/tenstorrent/layout/shortlist.h"

#include <algorithm>
#include <map>

namespace tessel {
namespace {

constexpr size_t kFinest = 2, kFinestEven = 3;
/// A layout on fewer than this share of the cores that the best one has is dropped, unless the tensor is one row of
/// tiles.
constexpr int64_t kIdleRatio = 3;

/// The cuts of one axis that have been taken. They arrive finest first.
class Cuts {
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
  // A product of one row steps along K by at most a shard, so that there a few wide shards may be best.
  const bool one_row = height <= kTile;
  std::map<Sharding, Cuts> heights, widths;
  for (const Layout& layout : all) {
    const Extent parts = shard_counts(layout);
    const bool has_twin = layout.sharding == Sharding::Block && (parts.height == 1 || parts.width == 1) &&
                          (height <= kTile || width <= kTile);
    if (has_twin || (layout.cores * kIdleRatio < most_cores && !(one_row && layout.cores >= 4))) continue;
    const bool tall = heights[layout.sharding].admit(height, layout.shard[0], 0);
    if (widths[layout.sharding].admit(width, layout.shard[1], one_row ? 3 : 0) && tall) chosen.push_back(layout);
  }
  return chosen;
}

}  // namespace tessel
