#include "runtime/core/type.h"

#include <fmt/format.h>

namespace tessel {

std::string_view format_as(Buffer buffer) { return std::array{"host", "dram", "l1"}[static_cast<size_t>(buffer)]; }

std::string_view format_as(Page page) { return page == Page::Tile ? "tile" : "row_major"; }

std::string_view format_as(Sharding sharding) {
  return std::array{"interleaved", "height", "width", "block"}[static_cast<size_t>(sharding)];
}

std::string format_as(const Layout& layout) {
  std::string text = fmt::format("{}, {}", layout.page, layout.buffer);
  if (!layout.sharded()) return text;
  text += fmt::format(" {} {}x{}", layout.sharding, layout.grid.x, layout.grid.y);
  if (layout.cores != layout.grid.cores()) text += fmt::format(" cores {}", layout.cores);
  text += fmt::format(" shard {}x{}", layout.shard[0], layout.shard[1]);
  return text;
}

std::string format_as(const Padding& padding) {
  return padding.is_number() ? fmt::to_string(padding.number) : padding.is_known() ? "finite" : "unknown";
}

std::string format_as(const TensorType& type) {
  std::string text = fmt::format("{}{}", type.dtype, to_string(type.shape));
  if (type.layout.on_device()) text += fmt::format("<{}>", type.layout);
  return type.padding.is_known() ? fmt::format("{} padding {}", text, type.padding) : text;
}

}  // namespace tessel
