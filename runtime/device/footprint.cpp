#include "runtime/device/footprint.h"

namespace tessel {

Extent physical_extent(const TensorType& type) {
  const Shape& shape = type.shape;
  const int64_t unit = type.layout.page == Page::Tile ? kTile : 1;
  const size_t rank = shape.size();
  int64_t height = round_up(rank >= 2 ? shape[rank - 2] : 1, unit);
  for (size_t axis = 0; axis + 2 < rank; ++axis) height *= shape[axis];
  return {height, round_up(rank >= 1 ? shape.back() : 1, unit)};
}

int64_t tile_bytes(DType dtype) {
  constexpr int64_t kElements = kTile * kTile;
  constexpr int64_t kSharedExponents = kElements / 16;
  if (dtype == DType::BFP8) return kElements + kSharedExponents;
  if (dtype == DType::BFP4) return kElements / 2 + kSharedExponents;
  return kElements * element_bytes(dtype);
}

int64_t bank_bytes(const TensorType& type, const Device& device) {
  const Layout& layout = type.layout;
  const bool in_l1 = layout.buffer == Buffer::L1;
  const bool tiled = layout.page == Page::Tile;
  const Extent extent = layout.sharded() ? Extent{layout.shard[0], layout.shard[1]} : physical_extent(type);
  const int64_t pages = tiled ? ceil_div(extent.height, kTile) * ceil_div(extent.width, kTile) : extent.height;
  const int64_t page_bytes = round_up(tiled ? tile_bytes(type.dtype) : extent.width * element_bytes(type.dtype),
                                      in_l1 ? device.l1_alignment : device.dram_alignment);
  const int64_t banks = layout.sharded() ? 1 : in_l1 ? device.grid.cores() : device.dram_banks;
  return round_up(ceil_div(pages, banks) * page_bytes, device.dram_alignment);
}

int64_t stored_bytes(const TensorType& type) {
  const auto [height, width] = physical_extent(type);
  if (type.layout.page == Page::Tile) return height / kTile * (width / kTile) * tile_bytes(type.dtype);
  return height * width * element_bytes(type.dtype);
}

}  // namespace tessel
