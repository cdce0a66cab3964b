#pragma once

// The memory configs that a tensor can have.

#include "runtime/device/footprint.h"

namespace tessel {

/// `layout` with its page layout kept, interleaved in `buffer`.
inline Layout interleaved(const Layout& layout, Buffer buffer) { return {.buffer = buffer, .page = layout.page}; }

/// The physical extent in tiles.
Extent tile_extent(const TensorType& type);
/// The shard of a sharded layout, in tiles.
inline Extent shard_tiles(const Layout& layout) { return {layout.shard[0] / kTile, ceil_div(layout.shard[1], kTile)}; }
/// Into how many parts a layout cuts the height and the width.
Extent shard_counts(const Layout& layout);

/// The L1 layout whose shards have `shard` tiles, on just the cores that they need. Its grid may exceed the device's.
/// A row-major tensor stays so, and its shards hold whole rows.
Layout with_shards(const TensorType& type, Sharding sharding, Extent shard, const Device& device);
/// The same for the smallest shards that cut the tensor into at most `parts`.
Layout split_into(const TensorType& type, Sharding sharding, Extent parts, const Device& device);
/// A matrix cut by width over the DRAM banks.
Layout across_dram_banks(const TensorType& type, const Device& device);

/// Every L1 sharded layout of the type, those on the most cores first.
std::vector<Layout> sharded_layouts(const TensorType& type, const Device& device);

/// The rule that the type's layout breaks, whatever the op; empty if there is none.
std::string_view layout_fault(const TensorType& type, const Device& device);

}  // namespace tessel
