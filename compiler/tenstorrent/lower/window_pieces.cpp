// Cuts a convolution or a pool that does not fit in L1 into pieces that do.

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "compiler/ops/build.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/lower/window_forms.h"
#include "compiler/tenstorrent/ops/staging.h"

namespace tessel {
namespace {

/// Pieces are judged as bf16 with f32 sums. This leaves room for the dtypes that take a little more.
constexpr double kShareOfL1 = 0.88;
/// Narrower pieces would mostly hold each other's pixels.
constexpr int64_t kFewestColumns = 32;
/// A pool with a longer window is too large because of that window, which no cut shortens.
constexpr int64_t kLongWindow = 64;
constexpr double kMostPieces = 4096;
/// Where no cut is enough, the best one goes on while each halving divides the demand by this.
constexpr double kGainOfHalving = 1.7;

/// The L1 that the op needs, as a share of what it may take.
double l1_demand(const Op& op, const Device& device) {
  const Value x = op.operand(0), result = op.result();
  if (const double share = share_of_grouped_limit(op); share > 1) return share;
  if (op.is(ops::conv) && (windows_tile_image(op) || is_pointwise(op))) return 0;
  const auto in_dram = [](Value image, Page page) {
    return TensorType{DType::BF16, {1, 1, image.elements() / image.dim(1), image.dim(1)}, {Buffer::Dram, page}};
  };
  const OpCall call{device_window(op), window_attributes(op)};
  const Ints kernel = op.is(ops::conv) ? spatial_sizes(op.operand(1)) : Ints{1, 1};
  const TensorType weight{DType::BF16, {result.dim(1), x.dim(1) / op.attrs[attr::groups], kernel[0], kernel[1]}};
  const TensorType bias{DType::BF16, {1, 1, 1, result.dim(1)}}, out = in_dram(result, Page::Tile);
  double least = INFINITY;
  for (const Page page : {Page::Tile, Page::RowMajor}) {
    const TensorType image = in_dram(x, page);
    const std::array operands{&image, &weight, &bias};
    const DeviceCall probe{device, call, std::span(operands).first(op.is(ops::conv) ? 3 : 1), {&out, 1}, call.config};
    if (!is_staged(probe)) return 0;
    if (const auto staging = stage(probe, kShareOfL1))
      least = std::min(least, staging->l1_bytes / (kShareOfL1 * device.l1_usable_bytes()));
    if (least <= 1) break;
  }
  return least;
}

/// One way to cut an op: `length` things, in multiples of `unit`.
struct Cut {
  int64_t length, unit;
  std::optional<int64_t> axis;  // along which the pieces' results are joined; without one they are added up
  std::function<Value(int64_t first, int64_t size)> piece;
};

class Cutter {
 public:
  Cutter(const Op& op, const Device& device) : op_(op), device_(device) {}

  /// `whole` is the demand of the op. The pieces may have to be cut again.
  Value cut(double whole) const {
    const std::vector<Cut> all = cuts();
    // A cut into many more pieces than the op's size calls for repeats much of the work in each.
    const auto most = static_cast<int64_t>(std::min(2 * whole + 2, kMostPieces));
    for (const Cut& cut : all) {
      if (demand(cut, most) > 1) continue;
      int64_t count = 2;
      while (count < most && demand(cut, count) > 1) count += ceil_div(count, 8);
      return join(cut, std::min(count, most));
    }
    if (!is_conv_ && x_.rank() == 4 && kernel(2) > 1 && kernel(3) > 1) return pool_each_axis();
    if (!is_conv_ && element_count(op_.attrs[attr::kernel]) > kLongWindow) return {};
    // Only fewer groups bring this share down, and it hides what the other cuts gain.
    if (const double share = share_of_grouped_limit(op_); share > 1)
      return join(*std::ranges::find(all, std::optional<int64_t>(1), &Cut::axis), std::ceil(share));

    const auto best = std::ranges::min_element(all, {}, [&](const Cut& cut) { return demand(cut, 2); });
    if (best == all.end()) return {};
    int64_t count = 2;
    while (demand(*best, count) > std::max(1.0, kGainOfHalving * demand(*best, 2 * count))) count *= 2;
    return join(*best, count);
  }

 private:
  static int64_t size_of_pieces(const Cut& cut, int64_t count) {
    return round_up(ceil_div(cut.length, count), cut.unit);
  }

  /// What this builds is left unused, and the rewriter removes it.
  double demand(const Cut& cut, int64_t count) const {
    const Op& piece = *cut.piece(0, std::min(size_of_pieces(cut, count), cut.length)).op();
    const Value widened = widen_narrow_conv(piece);
    return l1_demand(widened ? *widened.op()->operand(0).op() : piece, device_);
  }

  /// A large window is a column of pixels, and then a row of those results.
  Value pool_each_axis() const {
    Value x = x_;
    for (const size_t other : {1, 0}) {
      Attributes attrs = op_.attrs;
      for (const auto& name : {attr::kernel, attr::strides, attr::pads_before, attr::pads_after}) {
        Ints values = attrs[name];
        values[other] = name.name == attr::pads_before.name || name.name == attr::pads_after.name ? 0 : 1;
        attrs.set({name, values});
      }
      x = emit(op_.def, {x}, attrs);
    }
    return x;
  }

  Value join(const Cut& cut, int64_t count) const {
    const int64_t size = size_of_pieces(cut, count);
    Values pieces;
    for (int64_t first = 0; first < cut.length; first += size)
      pieces.push_back(cut.piece(first, std::min(size, cut.length - first)));
    return cut.axis ? concat(pieces, *cut.axis) : with_bias_and_activation(combine_in_pairs(ops::add, pieces), op_);
  }

  /// Those that add the least work come first.
  std::vector<Cut> cuts() const {
    const int64_t groups = is_conv_ ? op_.attrs[attr::groups] : x_.dim(1), last = x_.rank() - 1;
    const auto images = [this](int64_t first, int64_t size) { return like(slice(x_, 0, first, size), weight_, bias_); };
    const auto some_groups = [=, this](int64_t first, int64_t size) { return of_groups(groups, first, size); };
    const auto outputs = [this](int64_t first, int64_t size) {
      return like(x_, slice(weight_, 0, first, size), bias_ ? slice(bias_, 0, first, size) : bias_);
    };
    const auto inputs = [this](int64_t first, int64_t size) {
      return emit(ops::conv, {slice(x_, 1, first, size), slice(weight_, 1, first, size)}, partial_attributes());
    };
    const auto pixels = [this](int64_t axis, int64_t unit) -> Cut {
      return {result_.dim(axis), unit, axis, [=, this](int64_t first, int64_t size) {
                return along(axis, {first, size}, {0, kernel(axis)}, bias_, op_.attrs);
              }};
    };
    // Pieces that end with a tile are cut and joined without changing the page layout.
    const auto whole_tiles = [](int64_t a, int64_t b) { return kTile / std::gcd(kTile, std::gcd(a, b)); };
    const auto per_image = [](Value x) { return x.elements() / x.dim(0) / x.dim(1); };

    std::vector<Cut> all{{x_.dim(0), whole_tiles(per_image(x_), per_image(result_)), 0, images},
                         {x_.dim(0), 1, 0, images},
                         {groups, whole_tiles(x_.dim(1) / groups, result_.dim(1) / groups), 1, some_groups}};
    if (is_conv_) all.push_back(groups > 1 ? Cut{groups, 1, 1, some_groups} : Cut{result_.dim(1), kTile, 1, outputs});
    if (last == 3) all.push_back(pixels(2, 1));
    all.push_back(pixels(last, kFewestColumns));
    if (is_conv_ && groups == 1) all.push_back({x_.dim(1), kTile, std::nullopt, inputs});
    for (int64_t axis = 2; is_conv_ && axis <= last; ++axis)
      all.push_back({kernel(axis), 1, std::nullopt, [=, this](int64_t first, int64_t size) {
                       return along(axis, {0, result_.dim(axis)}, {first, size}, {}, partial_attributes());
                     }});
    std::erase_if(all, [](const Cut& cut) { return cut.length <= cut.unit; });
    return all;
  }

  Value like(Value x, Value weight, Value bias) const { return build(x, weight, bias, op_.attrs); }
  Value build(Value x, Value weight, Value bias, const Attributes& attrs) const {
    return emit(op_.def, is_conv_ ? Values{x, weight, bias} : Values{x}, attrs);
  }

  Attributes partial_attributes() const { return op_.attrs.without(attr::activation); }
  int64_t kernel(int64_t axis) const { return is_conv_ ? weight_.dim(axis) : op_.attrs[attr::kernel][axis - 2]; }

  Value of_groups(int64_t groups, int64_t first, int64_t size) const {
    const auto part = [&](Value x, int64_t axis) {
      return x ? slice(x, axis, first * x.dim(axis) / groups, size * x.dim(axis) / groups) : x;
    };
    return build(part(x_, 1), part(weight_, 0), part(bias_, 0),
                 is_conv_ ? op_.attrs.with({attr::groups, size}) : op_.attrs);
  }

  struct Range {
    int64_t first, size;
  };

  /// Some of the result's pixels along an axis, from some of the kernel's taps.
  Value along(int64_t axis, Range pixels, Range taps, Value bias, Attributes attrs) const {
    const int64_t i = axis - 2, stride = attrs[attr::strides][i], dilation = attrs[attr::dilations][i];
    Ints before = attrs[attr::pads_before], after = attrs[attr::pads_after];
    const int64_t low = pixels.first * stride + taps.first * dilation - before[i];
    const int64_t length = (pixels.size - 1) * stride + (taps.size - 1) * dilation + 1;
    const int64_t first = std::max<int64_t>(low, 0), end = std::min(low + length, x_.dim(axis));
    const bool sees_image = first < end;
    before[i] = sees_image ? first - low : 0;
    after[i] = sees_image ? low + length - end : length - 1;
    const Value x =
        sees_image ? slice(x_, axis, first, end - first) : slice(pad(slice(x_, axis, 0, 1), axis, 0, 1), axis, 1, 1);
    attrs.set({attr::pads_before, before}).set({attr::pads_after, after});
    return build(x, is_conv_ ? slice(weight_, axis, taps.first, taps.size) : Value(), bias, attrs);
  }

  const Op& op_;
  const Device& device_;
  const bool is_conv_ = op_.is(ops::conv);
  const Value x_ = op_.operand(0), weight_ = op_.operand(1), result_ = op_.result();
  const Value bias_ = op_.operand(2) ? reshape(op_.operand(2), {result_.dim(1)}) : Value();
};

}  // namespace

Rules window_piece_rules(const Device& device) {
  const auto cut = [&device](Op& op) -> Value {
    const Value x = op.operand(0);
    if (x.rank() > 4 || !is_float(x.dtype()) || x.elements() == 0 || op.result().elements() == 0) return {};
    const double demand = l1_demand(op, device);
    if (demand <= 1) return {};
    const Value pieces = Cutter(op, device).cut(demand);
    return pieces || op.is(ops::conv) ? pieces : pool_by_slices(op);
  };
  return {{"cut-to-fit", ops::conv, cut}, {"cut-to-fit", ops::max_pool, cut}, {"cut-to-fit", ops::avg_pool, cut}};
}

}  // namespace tessel
