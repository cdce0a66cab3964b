#include "compiler/tenstorrent/ops/sharding.h"

#include <algorithm>

namespace tessel {
namespace {

bool fits(Grid grid, const Device& device) { return grid.x <= device.grid.x && grid.y <= device.grid.y; }

bool has_row_shards(const TensorType& type, const Layout& layout, const Device& device) {
  return layout.buffer == Buffer::L1 && layout.sharding == Sharding::Height && type.rank() >= 2 &&
         layout.shard[1] * element_bytes(type.dtype) % device.l1_alignment == 0;
}

}  // namespace

Extent tile_extent(const TensorType& type) {
  const auto [height, width] = physical_extent(type);
  return {ceil_div(height, kTile), ceil_div(width, kTile)};
}

Extent shard_counts(const Layout& layout) {
  if (layout.sharding == Sharding::Block) return {layout.grid.y, layout.grid.x};
  return {layout.sharding == Sharding::Height ? layout.cores : 1,
          layout.sharding == Sharding::Width ? layout.cores : 1};
}

Layout with_shards(const TensorType& type, Sharding sharding, Extent shard, const Device& device) {
  const Extent tiles = tile_extent(type);
  Grid grid{ceil_div(tiles.width, shard.width), ceil_div(tiles.height, shard.height)};
  const int64_t cores = grid.cores();
  if (sharding != Sharding::Block) grid = {std::min(cores, device.grid.x), ceil_div(cores, device.grid.x)};
  const int64_t width = type.layout.page == Page::Tile ? shard.width * kTile : physical_extent(type).width;
  return {Buffer::L1, type.layout.page, sharding, grid, cores, {shard.height * kTile, width}};
}

Layout split_into(const TensorType& type, Sharding sharding, Extent parts, const Device& device) {
  const Extent tiles = tile_extent(type);
  return with_shards(type, sharding, {ceil_div(tiles.height, parts.height), ceil_div(tiles.width, parts.width)},
                     device);
}

Layout across_dram_banks(const TensorType& type, const Device& device) {
  Layout layout = split_into(type, Sharding::Width, {1, device.dram_banks}, device);
  layout.buffer = Buffer::Dram;
  layout.grid = {device.dram_banks, 1};
  layout.cores = device.dram_banks;
  return layout;
}

std::vector<Layout> sharded_layouts(const TensorType& type, const Device& device) {
  std::vector<Layout> layouts;
  if (type.elements() == 0) return layouts;
  auto add = [&](Sharding sharding, Extent parts) {
    const Layout layout = split_into(type, sharding, parts, device);
    if (shard_counts(layout) != parts) return;  // fewer cores give the same shards
    if (type.layout.page == Page::Tile || has_row_shards(type, layout, device)) layouts.push_back(layout);
  };
  for (int64_t rows = 1; rows <= device.grid.y; ++rows)
    for (int64_t columns = 1; columns <= device.grid.x; ++columns) add(Sharding::Block, {rows, columns});
  for (int64_t cores = 1; cores <= device.grid.cores(); ++cores) add(Sharding::Height, {cores, 1});
  for (int64_t cores = 1; cores <= device.grid.cores(); ++cores) add(Sharding::Width, {1, cores});
  std::ranges::stable_sort(layouts, std::greater(), &Layout::cores);
  return layouts;
}

std::string_view layout_fault(const TensorType& type, const Device& device) {
  const Layout& layout = type.layout;
  const bool tiled = layout.page == Page::Tile;
  if (!tiled && (type.dtype == DType::BFP8 || type.dtype == DType::BFP4)) return "block floats exist only as tiles";
  if (!layout.sharded()) return {};
  if (!tiled && !has_row_shards(type, layout, device))
    return "row-major tensors have only height shards of aligned rows";
  if (type.elements() == 0) return "an empty tensor has no shards";
  if (layout.buffer == Buffer::Dram)
    return layout == across_dram_banks(type, device) ? "" : "DRAM shards cut the width evenly over all banks";
  if (!fits(layout.grid, device)) return "the grid exceeds the device's";
  const Extent shard = shard_tiles(layout);
  if (shard.height <= 0 || shard.width <= 0 || layout.shard[0] % kTile != 0 || (tiled && layout.shard[1] % kTile != 0))
    return "shards are made of whole tiles";
  const Extent tiles = tile_extent(type);
  if (layout.sharding == Sharding::Height && shard.width != tiles.width) return "height shards hold whole rows";
  if (layout.sharding == Sharding::Width && shard.height != tiles.height) return "width shards hold whole columns";
  if (shard.height > tiles.height || shard.width > tiles.width) return "a shard is no larger than its tensor";
  if (layout != with_shards(type, layout.sharding, shard, device)) return "the grid has one core for each shard";
  return {};
}

}  // namespace tessel
