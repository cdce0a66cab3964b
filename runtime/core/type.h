#pragma once

#include <array>

#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"

namespace tessel {

inline constexpr int64_t kTile = 32;

enum class Buffer : uint8_t { Host, Dram, L1 };
enum class Page : uint8_t { RowMajor, Tile };
enum class Sharding : uint8_t { Interleaved, Height, Width, Block };

/// Columns by rows of cores.
struct Grid {
  int64_t x = 0;
  int64_t y = 0;

  int64_t cores() const { return x * y; }
  bool operator==(const Grid&) const = default;
};

/// Where a tensor lives. The default is the host, row-major; the fields after `sharding` belong to sharded tensors.
struct Layout {
  Buffer buffer = Buffer::Host;
  Page page = Page::RowMajor;
  Sharding sharding = Sharding::Interleaved;
  Grid grid{};                     // the bounding rectangle of the cores, from core (0, 0)
  int64_t cores = 0;               // how many cores of `grid` are used, in the order that shards walk it
  std::array<int64_t, 2> shard{};  // height and width, in elements

  bool on_device() const { return buffer != Buffer::Host; }
  bool sharded() const { return sharding != Sharding::Interleaved; }
  bool operator==(const Layout&) const = default;
};

/// What is known of the elements that fill up a tensor's last tiles. `Finite` ones are of the size of ordinary data.
struct Padding {
  enum class Kind : uint8_t { Unknown, Finite, Number };

  Kind kind = Kind::Unknown;
  double number = 0;

  static constexpr Padding of(double number) { return {Kind::Number, number}; }
  bool is_known() const { return kind != Kind::Unknown; }
  bool is_number() const { return kind == Kind::Number; }
  bool operator==(const Padding&) const = default;
};

struct TensorType {
  DType dtype = DType::F32;
  Shape shape;
  Layout layout{};
  Padding padding{};  // when the value is made; the `layout` stage records it

  int64_t rank() const { return std::ssize(shape); }
  int64_t elements() const { return element_count(shape); }
  /// The size of an axis, counted from the end if negative.
  int64_t dim(int64_t axis) const { return shape[normalize_axis(axis, rank())]; }
  bool operator==(const TensorType&) const = default;
};

// The words of the IR text: "l1", "tile", "block", and "bf16[256,256]<tile, l1 block 8x8 shard 32x32>".
std::string_view format_as(Buffer buffer);
std::string_view format_as(Page page);
std::string_view format_as(Sharding sharding);
std::string format_as(const Layout& layout);
std::string format_as(const Padding& padding);
std::string format_as(const TensorType& type);

}  // namespace tessel
