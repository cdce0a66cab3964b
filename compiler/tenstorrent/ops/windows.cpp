// Convolutions and pools. TTNN first gathers on each core the pixels that the core's windows cover: the halo.

#include "compiler/tenstorrent/ops/narrow_images.h"
#include "compiler/tenstorrent/ops/records.h"
#include "compiler/tenstorrent/ops/staging.h"
#include "runtime/core/convert.h"

namespace tessel::rules {
namespace {

struct Window {
  Extent kernel, stride, reach;  // `reach` is the kernel with its dilation
  Extent padded, output;         // of one image
  int64_t images, image_width;

  Window(const Attributes& attrs, Extent kernel_size)
      : kernel(kernel_size), images(attrs[attr::image][0]), image_width(attrs[attr::image][2]) {
    const Ints &image = attrs[attr::image], &dilations = attrs[attr::dilations];
    const Ints &before = attrs[attr::pads_before], &after = attrs[attr::pads_after];
    stride = {attrs[attr::strides][0], attrs[attr::strides][1]};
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

std::string_view shard_fault(const DeviceCall& call) {
  const Layout& x = call.in().layout;
  if (x.sharding != Sharding::Height && (x.sharding != Sharding::Block || x.grid.x == 1))
    return "the image is in DRAM, or in height shards or blocks of channels";
  if (!all_tensors(call, is_activation)) return "sharded images are bf16 or bfp8";
  if (x.sharding == Sharding::Block && call.in().dim(-1) % x.shard[1] != 0) return "blocks divide the channels evenly";
  const Layout& result = call.out().layout;
  if (result != window_result(call, x) || shard_counts(result).height != shard_counts(x).height)
    return "the result is sharded over the input's rows of cores";
  return {};
}

Verdict with_halo(const DeviceCall& call, const Window& window, int64_t scratch_bytes) {
  const Layout& x = call.in().layout;
  const int64_t pixels = window.halo_pixels(call.out().layout.shard[0]);
  const int64_t pixel_bytes = x.shard[1] * element_bytes(DType::BF16);
  // The tables list runs of pixels, which end with each row of the image and with each row of tiles.
  const int64_t runs = (pixels + x.shard[0]) / std::min(window.image_width, kTile) + 64;
  const int64_t gather_bytes = (is_tiled(call.in()) ? 4 * kTile + 2 : 2) * pixel_bytes + 32 * runs;
  return {.scratch_bytes = std::max(scratch_bytes, gather_bytes), .temporary_bytes = pixels * pixel_bytes};
}

/// The kernels' lists of where windows start.
int64_t index_bytes(const DeviceCall& call) { return 8 * call.out().layout.shard[0] + 256; }

/// A core gathers the windows of `block_rows` tiles of pixels, tilizes them and multiplies them by a block of weights.
int64_t conv_bytes(const DeviceCall& call, const Window& window, int64_t block_rows) {
  const Attributes &attrs = call.op.attrs, &fields = call.config.fields;
  const Layout& x = call.in().layout;
  const auto [rows, columns] = shard_tiles(call.out().layout);
  const bool by_height = x.sharding == Sharding::Height;
  const int64_t kernel_rows = !by_height && fields.flag("full_inner_dim") ? window.kernel.height : 1;
  const int64_t depth = tiles(x.shard[1] * window.kernel.width * kernel_rows), out_tile = tile_of(call.out());

  const int64_t weight_tile = attrs.has(attr::weights_dtype) ? tile_bytes(attrs[attr::weights_dtype]) : kBf16Tile;
  const int64_t weight_blocks = by_height && block_rows < rows                ? window.kernel.height
                                : fields.flag("enable_weights_double_buffer") ? 2
                                                                              : 1;
  const int64_t weight_bytes = (weight_blocks * depth + 1) * columns * weight_tile;  // the bias is one more row

  // Block shards are tilized before they are sent along the row of cores; bf16 ones arrive where they were gathered.
  const int64_t received_tile = by_height || call.out().dtype == DType::BF16 ? 0 : out_tile;
  const int64_t buffers = fields.flag("enable_act_double_buffer") ? 2 : 1;
  const int64_t window_bytes = block_rows * depth * (buffers * (kBf16Tile + received_tile) + out_tile);
  const int64_t partial_bytes = partial_tile(call) == out_tile ? 0 : block_rows * columns * partial_tile(call);
  return weight_bytes + window_bytes + partial_bytes + index_bytes(call);
}

Verdict staged(const DeviceCall& call) {
  if (call.config) return refuse("a config needs a sharded image");
  return fits(stage(call), call.device) ? needs_all_l1(call) : refuse("no shards of the image fit in L1");
}

bool has_pads(const Attributes& attrs) {
  return attrs[attr::pads_before] != Ints{0, 0} || attrs[attr::pads_after] != Ints{0, 0};
}

Verdict conv(const DeviceCall& call) {
  const Attributes& attrs = call.op.attrs;
  const Window window(attrs, {call.in(1).dim(2), call.in(1).dim(3)});
  const Ints& image = attrs[attr::image];
  if (window.kernel == Extent{1, 1} && window.stride == Extent{1, 1} && !has_pads(attrs))
    return refuse("TTNN would turn a pointwise convolution into a matmul of its own choosing");
  if (overflows_row_list(window.images, window.output, window.padded.width == 1 && window.stride == Extent{1, 1}))
    return refuse("a result of many rows is at least 3 pixels wide");
  if (!call.operand(2) && attrs[attr::groups] > 1 && (image[1] == 1 || image[2] == 1))
    return refuse("without a bias, a depthwise one-dimensional convolution never loads its table");
  if (!call.operand(2) && call.f32_accumulation()) return refuse("without a bias, the last f32 sums may be misread");
  if (is_block_float(call.out()) && call.in().dim(-1) % kBlockFloatGroup != 0)
    return refuse("for a block-float result, the image's channels would share an exponent with stale memory");
  if (is_staged(call)) return staged(call);
  if (const auto fault = shard_fault(call); !fault.empty()) return refuse(fault);

  const int64_t block = call.config.fields.integer("act_block_h_override", 0);
  if (block % kTile != 0 || !divides(block / kTile, shard_tiles(call.out().layout).height))
    return refuse("act_block_h_override must be whole tiles that divide the result's shard");
  return with_halo(call, window, conv_bytes(call, window, block / kTile));
}

Verdict pool(const DeviceCall& call) {
  if (!is_activation(call.in())) return refuse("a pool takes bf16 or bfp8");
  if (is_block_float(call.out()) && call.out().dim(-1) % kBlockFloatGroup != 0)
    return refuse("block floats would share an exponent with what the op makes of the padding");
  if (call.op.is(ops::avg_pool2d) && has_pads(call.op.attrs) && !call.op.attrs[attr::count_pads])
    return refuse("an average that leaves out the pads can take the wrong divisors");
  if (is_global_average(call.op))
    return all_in_dram(call) ? needs_all_l1(call) : refuse("TTNN turns a global average into a reduction, in DRAM");
  if (is_staged(call)) return staged(call);
  if (const auto fault = shard_fault(call); !fault.empty()) return refuse(fault);
  const Ints& kernel = call.op.attrs[attr::kernel];
  const int64_t columns = shard_tiles(call.out().layout).width;
  return with_halo(call, Window(call.op.attrs, {kernel[0], kernel[1]}),
                   (4 * std::min<int64_t>(columns, 8) + 2 * columns + 6) * kBf16Tile + 2 * index_bytes(call));
}

DeviceOp pool_record(OpType op, std::string_view call) {
  return {.op = op,
          .place = Placer::pool,
          .converts = true,
          .operands = Sharded,
          .results = Sharded,
          .pages = Pages::Any,
          .legal = pool,
          .cost = costs::pool,
          .call = call};
}

}  // namespace

Layout window_result(const DeviceCall& call, const Layout& image) {
  const int64_t columns = image.sharding != Sharding::Block ? 1
                          : call.op.is(ops::conv2d)         ? call.device.grid.x
                                                            : image.grid.x;
  return split_into(call.out(), image.sharding, {shard_counts(image).height, columns}, call.device);
}

bool is_global_average(const OpCall& op) {
  if (!op.is(ops::avg_pool2d) || has_pads(op.attrs)) return false;
  const Ints& image = op.attrs[attr::image];
  return op.attrs[attr::kernel] == Ints{image[1], image[2]};
}

DeviceOps window_ops() {
  return {
      {.op = ops::conv2d,
       .place = Placer::with_weights,
       .converts = true,
       .operands = Sharded,
       .results = Sharded,
       .pages = Pages::Any,
       .legal = conv,
       .configs = &kConvConfigs,
       .cost = costs::conv,
       .call = "card.conv2d({0}, {1}, {2}, site={site}, {convolution}, stride={strides}, padding={padding}, "
               "dilation={dilations}, groups={groups=1}, dtype={dtype}, slice_config=ttnn.Conv2dL1FullSliceConfig, "
               "conv_config={conv_config}, "
               "compute_config={compute})"},
      pool_record(ops::max_pool2d, "ttnn.max_pool2d({0}, {pool}, dilation={dilations}, {pool_result})"),
      pool_record(ops::avg_pool2d, "ttnn.avg_pool2d({0}, {pool}, count_include_pad={count_pads?}, {pool_result})"),
  };
}

}  // namespace tessel::rules
