// Convolutions and pools. With an input in DRAM, TTNN slices and shards the image itself to suit the free L1. With a
// sharded input, it first gathers on each core the pixels that the core's windows cover: the halo.

#include "compiler/device/rules.h"

namespace tessel::rules {
namespace {

struct Window {
  Extent kernel, stride, reach;  // `reach` is the kernel with its dilation
  Extent padded, output;         // of one image
  int64_t images;

  Window(const Attributes& attrs, Extent kernel_size) : kernel(kernel_size), images(attrs.ints("image")[0]) {
    const Ints &image = attrs.ints("image"), &dilations = attrs.ints("dilations");
    const Ints &before = attrs.ints("pads_before"), &after = attrs.ints("pads_after");
    stride = {attrs.ints("strides")[0], attrs.ints("strides")[1]};
    reach = {(kernel.height - 1) * dilations[0] + 1, (kernel.width - 1) * dilations[1] + 1};
    padded = {image[1] + before[0] + after[0], image[2] + before[1] + after[1]};
    output = {(padded.height - reach.height) / stride.height + 1, (padded.width - reach.width) / stride.width + 1};
  }

  /// Where an output pixel's window starts, counting pixels through all the padded images.
  int64_t origin(int64_t pixel) const {
    const int64_t row = pixel / output.width;
    return (row / output.height * padded.height + row % output.height * stride.height) * padded.width +
           pixel % output.width * stride.width;
  }

  /// The most input pixels that a run of `per_core` output pixels covers.
  int64_t halo_pixels(int64_t per_core) const {
    const int64_t pixels = images * output.height * output.width;
    int64_t widest = 0;
    for (int64_t first = 0; first < pixels; first += per_core)
      widest = std::max(widest, origin(std::min(first + per_core, pixels) - 1) - origin(first));
    return widest + (reach.height - 1) * padded.width + reach.width;
  }
};

/// `columns` is how many cores TTNN would spread the result's channels over.
std::string_view shard_fault(const DeviceCall& call, int64_t columns) {
  const Layout& x = call.in().layout;
  if (x.sharding != Sharding::Height && (x.sharding != Sharding::Block || x.grid.x == 1))
    return "the image is in DRAM, or in height shards or blocks of channels";
  if (call.in().dtype != DType::BF16 || call.out().dtype != DType::BF16) return "sharded images are bf16";
  if (x.sharding == Sharding::Block && call.in().dim(-1) % x.shard[1] != 0) return "blocks divide the channels evenly";
  const Extent parts{shard_counts(x).height, x.sharding == Sharding::Block ? columns : 1};
  const Layout& result = call.out().layout;
  if (result != split_into(call.out(), x.sharding, parts, call.device) || shard_counts(result).height != parts.height)
    return "the result is sharded over the input's rows of cores";
  return {};
}

Verdict with_halo(const DeviceCall& call, const Window& window, int64_t scratch_bytes) {
  const Layout& x = call.in().layout;
  const int64_t pixels = window.halo_pixels(call.out().layout.shard[0]);
  const int64_t pixel_bytes = x.shard[1] * element_bytes(DType::BF16);
  constexpr int64_t kTableBytesPerPixel = 12;
  const int64_t gather_bytes = (4 * kTile + 2) * pixel_bytes + kTableBytesPerPixel * (pixels + x.shard[0]);
  return {.scratch_bytes = std::max(scratch_bytes, gather_bytes), .temporary_bytes = pixels * pixel_bytes};
}

/// The kernels' lists of where windows start.
int64_t index_bytes(const DeviceCall& call) { return 8 * call.out().layout.shard[0] + 256; }

}  // namespace

Verdict conv(const DeviceCall& call) {
  if (all_in_dram(call)) return call.config ? refuse("a config needs a sharded image") : needs_all_l1(call);
  if (const auto fault = shard_fault(call, call.device.grid.x); !fault.empty()) return refuse(fault);
  const Attributes& attrs = call.op.attrs;
  const Window window(attrs, {call.in(1).dim(2), call.in(1).dim(3)});
  const Ints& image = attrs.ints("image");
  if (image[1] == 1 || image[2] == 1) return refuse("one-dimensional convolutions stay in DRAM");
  if (window.kernel == window.stride || (window.kernel == Extent{1, 1} && window.output == Extent{image[1], image[2]}))
    return refuse("TTNN turns windows that tile the image into a matmul of its own choosing, which stays in DRAM");

  const Layout& x = call.in().layout;
  const auto [rows, columns] = shard_tiles(call.out().layout);
  const int64_t block = call.config.fields.integer("act_block_h_override", 0);
  if (block % kTile != 0 || !divides(block / kTile, rows))
    return refuse("act_block_h_override must be whole tiles that divide the result's shard");
  const int64_t weight_tile = attrs.has("weights_dtype") ? tile_bytes(attrs.dtype("weights_dtype")) : kBf16Tile;
  const int64_t bias_bytes = columns * std::max(weight_tile, kBf16Tile);
  const int64_t partial = call.f32_accumulation() ? kF32Tile : 0;  // bf16 sums gather in the result itself
  const int64_t depth = shard_tiles(x).width * window.kernel.width;

  const int64_t block_rows = block / kTile;
  const bool keeps_all_weights = x.sharding == Sharding::Height && block_rows < rows;
  const int64_t weight_bytes = depth * columns * weight_tile * (keeps_all_weights ? window.kernel.height : 1);
  return with_halo(
      call, window,
      weight_bytes + block_rows * (2 * depth * kBf16Tile + columns * partial) + bias_bytes + index_bytes(call));
}

Verdict pool(const DeviceCall& call) {
  if (all_in_dram(call)) return needs_all_l1(call);
  if (const auto fault = shard_fault(call, call.in().layout.grid.x); !fault.empty()) return refuse(fault);
  if (call.in().dim(-1) % kTile != 0) return refuse("a sharded pool's channels fill whole tiles");
  const Ints& kernel = call.op.attrs.ints("kernel");
  const int64_t columns = shard_tiles(call.out().layout).width;
  return with_halo(call, Window(call.op.attrs, {kernel[0], kernel[1]}),
                   (4 * std::min<int64_t>(columns, 8) + 2 * columns + 6) * kBf16Tile + 2 * index_bytes(call));
}

}  // namespace tessel::rules
