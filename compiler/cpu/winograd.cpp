// Winograd's minimal filtering for 3x3 convolutions: a patch of the image and the filter are both evaluated at a few
// points, multiplied there, and interpolated. Patches that give 4x4 pixels need 36 products in place of 144.

#include <cmath>
#include <ranges>

#include "compiler/cpu/noise.h"
#include "compiler/cpu/steps.h"
#include "compiler/cpu/tile_ops.h"
#include "runtime/kernels/formula.h"

namespace tessel::cpu {
namespace {

constexpr int64_t kTaps = 3;
/// With fewer patches than this, reading the larger weights costs more than is saved; with fewer channels, the
/// transforms do.
constexpr int64_t kFewestPatches = 16, kFewestChannels = 32;
/// A sum's rounding error is a few millionths of its patch's largest. That is too much for sums that are this many
/// times smaller, unless the error is negligible in itself.
constexpr double kWidestRange = 32, kHarmless = 32;

using Numbers = std::vector<double>;

/// The matrices for the points 0, 1, -1, 2, -2, as many as are needed, and infinity.
class Transforms {
 public:
  explicit Transforms(int64_t outputs) : outputs_(outputs), points_{0, 1, -1, 2, -2} { points_.resize(size() - 1); }

  int64_t size() const { return outputs_ + kTaps - 1; }

  /// Row `i` is the polynomial whose roots are the finite points other than the `i`th.
  Tensor image() const {
    Numbers rows;
    for (int64_t i = 0; i < size(); ++i) {
      Numbers row(size());
      row[0] = 1;
      for (int64_t other = 0; other < size() - 1; ++other)
        for (int64_t power = size(); other != i && power-- > 0;)
          row[power] = (power > 0 ? row[power - 1] : 0) - points_[other] * row[power];
      rows.append_range(row);
    }
    return Tensor::from_reals(DType::F32, {size(), size()}, rows);
  }

  /// Both axes of the filter at once.
  Tensor filter() const {
    Numbers all;
    for (int64_t i = 0; i < size() * size(); ++i)
      for (int64_t tap = 0; tap < kTaps * kTaps; ++tap)
        all.push_back(filter(i % size(), tap / kTaps) * filter(i / size(), tap % kTaps));
    return Tensor::from_reals(DType::F32, {size() * size(), kTaps * kTaps}, all);
  }

  Tensor result() const {
    Numbers all;
    for (int64_t pixel = 0; pixel < outputs_; ++pixel)
      for (int64_t i = 0; i < size(); ++i) all.push_back(power(i, pixel, outputs_));
    return Tensor::from_reals(DType::F32, {outputs_, size()}, all);
  }

 private:
  /// At infinity only the last of `count` powers is left.
  double power(int64_t point, int64_t exponent, int64_t count) const {
    return point < size() - 1 ? std::pow(points_[point], exponent) : exponent == count - 1;
  }

  double filter(int64_t point, int64_t tap) const {
    double factor = power(point, tap, kTaps);
    for (int64_t other = 0; point < size() - 1 && other < size() - 1; ++other)
      if (other != point) factor /= points_[point] - points_[other];
    return factor;
  }

  int64_t outputs_;
  Numbers points_;
};

/// Applies `matrix` to the first axis of the tile, then to the second, which leaves those two exchanged.
Value on_both_axes(const Tensor& matrix, Value tile) {
  const Value left = Builder::of(tile).constant(matrix);
  return emit(ops::dot, {left, swap_axes(emit(ops::dot, {left, tile}), 0, 1)});
}

/// The squares of a channels-last image, `step` pixels apart.
Access patches_of(Value source, const Shape& image, const Shape& grid, int64_t side, int64_t step) {
  const Ints dense = row_major_strides(image);
  return {source,
          {image[0], grid[0], grid[1], side, side, image[3]},
          {dense[0], step * dense[1], step * dense[2], dense[1], dense[2], 1}};
}

/// The same squares with each of their points in a matrix of its own: `[side * side, patches, C]`.
Access points_of(Value source, int64_t batch, const Shape& grid, int64_t side, int64_t channels) {
  const Ints order{2, 3, 4, 0, 1, 5};
  const Shape stored{side, side, batch, grid[0], grid[1], channels};
  return {source, permuted(stored, order), permuted(row_major_strides(stored), order)};
}

/// One task for each square and block of channels of `[N, patches high, patches wide, side, side, C]`.
Box split_squares(KernelBuilder& kernel, const Access& squares) {
  const int64_t side = squares.shape[3];
  return kernel.split_box(squares.shape, {1, 1, 1, side, side, even_block(squares.shape[5], 128, 64)});
}

/// The box without its first three axes.
Value load_square(KernelBuilder& kernel, const Access& from, const Box& box) {
  return reshape(broadcast(kernel.load(from, box), box.sizes), {box.sizes.begin() + 3, box.sizes.end()});
}

void store_square(KernelBuilder& kernel, const Access& to, const Values& starts, Value tile) {
  kernel.store({{}, {}, {to.strides[3], to.strides[4], 1}}, {{}, {}, kernel.offset(to, starts)}, tile);
}

/// Builds the ops for one convolution, with patches that give `step` by `step` pixels.
class Winograd {
 public:
  Winograd(Op& conv, int64_t step)
      : conv_(conv),
        step_(step),
        transforms_(step),
        grid_{ceil_div(conv.result().dim(1), step), ceil_div(conv.result().dim(2), step)},
        by_tap_(lazily(ops::transpose, conv.operand(1).weight(), {{attr::perm, Ints{2, 3, 1, 0}}})) {}

  Value build() const {
    Value image = conv_.operand(0);
    for (const int64_t i : {0, 1}) {
      const int64_t before = conv_.attrs[attr::pads_before][i];
      image = pad(image, i + 1, before, grid_[i] * step_ + kTaps - 1 - before - image.dim(i + 1));
    }
    const Value spread = spread_patches(image);
    const Weight filters = computed_weight(
        {ops::matmul}, {inline_weight(transforms_.filter()),
                        lazily(ops::reshape, by_tap_, {{attr::shape, Ints{kTaps * kTaps, inputs_ * outputs_}}})});
    Builder& builder = Builder::of(image);
    const Value products = matmul(
        spread,
        builder.constant(lazily(ops::reshape, filters, {{attr::shape, Ints{side_ * side_, inputs_, outputs_}}})));
    const Value pixels = gather_pixels(products, image, builder.constant(by_tap_), builder.constant(beyond_image()));
    return slice(slice(pixels, 1, 0, conv_.result().dim(1)), 2, 0, conv_.result().dim(2));
  }

 private:
  Value spread_patches(Value image) const {
    KernelBuilder kernel(conv_, "winograd", {DType::F32, {side_ * side_, batch_ * grid_[0] * grid_[1], inputs_}});
    const Access patches = patches_of(image, image.shape(), grid_, side_, step_);
    const Box box = split_squares(kernel, patches);
    store_square(kernel, points_of({}, batch_, grid_, side_, inputs_), box.starts,
                 on_both_axes(transforms_.image(), load_square(kernel, patches, box)));
    return kernel.op().result();
  }

  Value gather_pixels(Value products, Value image, Value filters, Value beyond) const {
    const Shape shape{batch_, grid_[0] * step_, grid_[1] * step_, outputs_};
    KernelBuilder kernel(conv_, "winograd", {DType::F32, shape});
    const Access points = points_of(products, batch_, grid_, side_, outputs_);
    const Box box = split_squares(kernel, points);
    const auto finish = [&](Value row, Value sums) {
      if (const Value bias = conv_.operand(ops::conv.bias))
        sums = sums + kernel.load(Access::dense(bias, {outputs_}), {{box.starts[5]}, {box.sizes[5]}});
      if (conv_.attrs.has(attr::activation)) sums = emit(conv_.attrs[attr::activation], {sums});
      Values starts = box.starts;
      starts[3] = row;
      store_square(kernel, patches_of({}, shape, grid_, step_, step_), starts, sums);
    };

    const Value sums = on_both_axes(transforms_.result(), load_square(kernel, points, box));
    const Value even = is_even(kernel, sums, box, beyond);
    kernel.when(even, [&] { finish({}, sums); });
    const Value rows = where(even, kernel.index(0), kernel.index(step_));
    Builder::of(rows).loop(rows, {}, [&](Value row, const Values&) {
      finish(row, direct_sums(kernel, image, filters, box, row));
      return Values();
    });
    return kernel.op().result();
  }

  /// The transforms would spread an infinity, a NaN or the rounding of a huge pixel over its whole patch, so such a
  /// patch is summed directly.
  Value is_even(KernelBuilder& kernel, Value sums, const Box& box, Value beyond) const {
    const int64_t pixels = step_ * step_, channels = box.sizes[5];
    const Value sizes =
        reshape(reduce(ops::reduce_sum, emit(ops::abs, {reshape(sums, {pixels, channels})}), {1}), {1, 1, pixels});
    const Value unused =
        kernel.load(Access::dense(beyond, beyond.shape()), {{box.starts[1], box.starts[2], {}}, sizes.shape()});
    const Value mean = reshape(reduce(ops::reduce_sum, sizes, {2}), {}) / static_cast<double>(pixels);
    const Value least = -reshape(reduce(ops::reduce_max, unused - sizes, {2}), {});
    return emit(ops::less, {mean, least * kWidestRange + kHarmless * channels});
  }

  /// For each patch, -inf at the pixels that lie beyond the image, and 0 at the others.
  Tensor beyond_image() const {
    Numbers all;
    for (const auto [y, x, row, column] : std::views::cartesian_product(int_range(0, grid_[0]), int_range(0, grid_[1]),
                                                                        int_range(0, step_), int_range(0, step_)))
      all.push_back(y * step_ + row < conv_.result().dim(1) && x * step_ + column < conv_.result().dim(2) ? 0
                                                                                                          : -INFINITY);
    return Tensor::from_reals(DType::F32, {grid_[0], grid_[1], step_ * step_}, all);
  }

  /// One row of a patch's pixels, as `[1, step, channels]`.
  Value direct_sums(KernelBuilder& kernel, Value image, Value filters, const Box& box, Value row) const {
    const Ints dense = row_major_strides(image.shape());
    // The taps of one row of a window lie side by side, so they and the channels make one axis.
    const Access windows{image,
                         {batch_, grid_[0], grid_[1], step_, step_, kTaps, kTaps * inputs_},
                         {dense[0], step_ * dense[1], step_ * dense[2], dense[1], dense[2], dense[1], 1}};
    const Value pixels = kernel.load(
        windows, {{box.starts[0], box.starts[1], box.starts[2], row}, {1, 1, 1, 1, step_, kTaps, kTaps * inputs_}});
    const Value taps = kernel.load(Access::dense(filters, {kTaps, kTaps * inputs_, outputs_}),
                                   {{{}, {}, box.starts[5]}, {kTaps, kTaps * inputs_, box.sizes[5]}});
    return reshape(emit(ops::dot, {reshape(pixels, {step_, kTaps, kTaps * inputs_}), taps}), {1, step_, box.sizes[5]});
  }

  Op& conv_;
  const int64_t step_;
  const Transforms transforms_;
  const Shape grid_;
  const Weight by_tap_;  // [3, 3, inputs, outputs]
  const int64_t side_ = transforms_.size(), batch_ = conv_.result().dim(0);
  const int64_t inputs_ = conv_.operand(1).dim(1), outputs_ = conv_.operand(1).dim(0);
};

Value convolve(Op& op, const NoiseReaders& readers) {
  const Value weight = op.operand(1);
  const Shape& result = op.result().shape();
  const OpType activation = op.attrs[attr::activation];
  if (!is_kernel_product(op) || weight.shape() != Shape{weight.dim(0), weight.dim(1), kTaps, kTaps} ||
      op.attrs[attr::strides] != Ints{1, 1} || op.attrs[attr::dilations] != Ints{1, 1} ||
      std::min(weight.dim(0), weight.dim(1)) < kFewestChannels || op.result().dtype() != DType::F32 ||
      (activation && formula(activation).has(formula_table::kLibrary)))
    return {};
  for (Value operand : op.operands())
    if (operand.dtype() != DType::F32) return {};
  const auto patches_with = [&](int64_t step) {
    return result[0] * ceil_div(result[1], step) * ceil_div(result[2], step);
  };
  const int64_t step = patches_with(4) >= kFewestPatches ? 4 : 2;
  if (patches_with(step) < kFewestPatches || std::min(result[1], result[2]) < step || !readers.overlook(op)) return {};
  return Winograd(op, step).build();
}

}  // namespace

void use_winograd(Function& function) {
  rewrite(function, {});  // equal convolutions are merged first, so that each knows all of its readers
  const NoiseReaders readers(function);
  rewrite(function, {{"winograd", ops::conv, [&](Op& op) { return convolve(op, readers); }}});
}

}  // namespace tessel::cpu
