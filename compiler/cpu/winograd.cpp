// Winograd's minimal filtering for 3x3 convolutions: a patch of the image and the filter are both evaluated at a few
// points, multiplied there, and interpolated. Patches that give 4x4 pixels need 36 products in place of 144.

#include <cmath>

#include "compiler/cpu/steps.h"
#include "runtime/kernels/formula.h"

namespace tessel::cpu {
namespace {

constexpr int64_t kTaps = 3;
/// With fewer patches than this, reading the larger weights costs more than is saved; with fewer channels, the
/// transforms do.
constexpr int64_t kFewestPatches = 16, kFewestChannels = 32;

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
      rows.insert(rows.end(), row.begin(), row.end());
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
  return emit("dot", {left, swap_axes(emit("dot", {left, tile}), 0, 1)});
}

/// A kernel that transforms each square of `from`. Both accesses are `[N, patches high, patches wide, side, side, C]`.
Value transform(Op& conv, const Tensor& matrix, const Access& from, const Access& to, const Shape& shape, Value bias,
                std::string_view activation) {
  KernelBuilder kernel(conv, "winograd", {DType::F32, shape});
  const int64_t channels = even_block(from.shape[5], 128, 64), side = from.shape[3];
  const Box box = kernel.split_box(from.shape, {1, 1, 1, side, side, channels});
  Value tile = on_both_axes(matrix, reshape(broadcast(kernel.load(from, box), box.sizes), {side, side, channels}));
  if (bias) tile = tile + kernel.load(Access::dense(bias, {bias.elements()}), {{box.starts[5]}, {channels}});
  if (!activation.empty()) tile = emit(activation, {tile});
  kernel.store({{}, {}, {to.strides[3], to.strides[4], 1}}, {{}, {}, kernel.offset(to, box.starts)}, tile);
  return kernel.op().result();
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

Value convolve(Op& op) {
  const Value weight = op.operand(1), bias = op.operand(2);
  const Shape& result = op.result().shape();
  const std::string_view activation = op.attrs.text("activation", "");
  if (!is_kernel_product(op) || weight.shape() != Shape{weight.dim(0), weight.dim(1), kTaps, kTaps} ||
      op.attrs.ints("strides") != Ints{1, 1} || op.attrs.ints("dilations") != Ints{1, 1} ||
      std::min(weight.dim(0), weight.dim(1)) < kFewestChannels || op.result().dtype() != DType::F32 ||
      (!activation.empty() && formula(activation).has(Formula::kLibrary)))
    return {};
  for (Value operand : op.operands())
    if (operand.dtype() != DType::F32) return {};
  const auto patches_with = [&](int64_t step) {
    return result[0] * ceil_div(result[1], step) * ceil_div(result[2], step);
  };
  const int64_t step = patches_with(4) >= kFewestPatches ? 4 : 2, patches = patches_with(step);
  if (patches < kFewestPatches || std::min(result[1], result[2]) < step) return {};

  const Transforms transforms(step);
  const Shape grid{ceil_div(result[1], step), ceil_div(result[2], step)};
  const int64_t side = transforms.size(), points = side * side, inputs = weight.dim(1), outputs = weight.dim(0);
  Value image = op.operand(0);
  for (const int64_t i : {0, 1}) {
    const int64_t before = op.attrs.ints("pads_before")[i];
    image = pad(image, i + 1, before, grid[i] * step + kTaps - 1 - before - image.dim(i + 1));
  }
  const Value spread = transform(op, transforms.image(), patches_of(image, image.shape(), grid, side, step),
                                 points_of({}, result[0], grid, side, inputs), {points, patches, inputs}, {}, "");

  const Weight by_tap = lazily("transpose", weight.weight(), {{"perm", Ints{2, 3, 1, 0}}});
  const Weight filters = computed_weight(
      {&op_def("matmul")}, {inline_weight(transforms.filter()),
                            lazily("reshape", by_tap, {{"shape", Ints{kTaps * kTaps, inputs * outputs}}})});
  const Value products = matmul(
      spread, Builder::of(spread).constant(lazily("reshape", filters, {{"shape", Ints{points, inputs, outputs}}})));

  const Shape whole{result[0], grid[0] * step, grid[1] * step, outputs};
  const Value pixels = transform(op, transforms.result(), points_of(products, result[0], grid, side, outputs),
                                 patches_of({}, whole, grid, step, step), whole, bias, activation);
  return slice(slice(pixels, 1, 0, result[1]), 2, 0, result[2]);
}

}  // namespace

Rule winograd_rule() { return {"winograd", "conv", convolve}; }

}  // namespace tessel::cpu
