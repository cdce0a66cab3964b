// Windows and Fourier transforms. A transform is a product with a constant matrix, which suits the device.

#include <algorithm>
#include <numbers>

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr int64_t kMaxTransformLength = 8192;

Value cosine_window(Node& n, double a0, double a1, double a2 = 0) {
  const int64_t size = n.constant_integer(0);
  const Value angle = cast(iota(n.input(), size), DType::F64) * (kTurn / (n.flag("periodic", true) ? size : size - 1));
  const Value window = emit(ops::cos, {angle * 2}) * a2 - emit(ops::cos, {angle}) * a1 + a0;
  return cast(window, n.dtype("output_datatype", DType::F32));
}

Value hamming_window(Node& n) {
  return n.opset() < 29 ? cosine_window(n, 25. / 46, 21. / 46)
                        : cosine_window(n, n.real("alpha", 0.54), n.real("beta", 0.46));
}

/// The first `bins` terms of the transform of `length` points. `x` is `[..., points, 1 or 2]`; missing points are zero.
Value fourier(Value x, int64_t length, int64_t bins, bool inverse) {
  require(length >= 1 && length <= kMaxTransformLength, "a length of {} is outside the limits of 1 and {}", length,
          kMaxTransformLength);
  require(x.dim(-1) == 1 || x.dim(-1) == 2, "the last axis of {} must hold a real or a complex number", x.type());
  x = slice(x, -2, 0, std::min(length, x.dim(-2)));
  const Value turns = apply(ops::mod, unsqueeze(iota(x, x.dim(-2)), 1) * iota(x, bins), length);
  const Value angle = cast(turns, DType::F64) * ((inverse ? kTurn : -kTurn) / length);
  const auto wave = [&](OpType op) { return cast(emit(op, {angle}) / (inverse ? length : 1), x.dtype()); };
  const Value cos = wave(ops::cos), sin = wave(ops::sin);
  Values rows{stack({cos, sin}, 2)};  // what a real part adds to the result, then what an imaginary one does
  if (x.dim(-1) == 2) rows.push_back(stack({-sin, cos}, 2));
  const Value y = product(regroup(x, x.rank() - 2, x.rank(), {-1}), fit(stack(rows, 1), {-1, 2 * bins}));
  return regroup(y, y.rank() - 1, y.rank(), {bins, 2});
}

Value dft(Node& n) {
  const int64_t axis = n.optional(2) ? n.constant_integer(2) : n.integer("axis", n.opset() < 20 ? 1 : -2);
  const Value x = move_axis(widened(n.input()), axis, -2);
  const bool inverse = n.flag("inverse"), one_sided = n.flag("onesided");
  const int64_t length = n.optional(1) ? n.constant_integer(1) : inverse && one_sided ? 2 * (x.dim(-2) - 1) : x.dim(-2);
  Value y;
  if (inverse && one_sided) {
    // Each bin but the first and the middle one also stands for its mirror image.
    const Value half = resize_axis(x, -2, length / 2 + 1);
    const Value alone = apply(ops::equal, apply(ops::mod, positions(half, -2) * 2, length), 0);
    y = slice(fourier(where(alone, half, half * 2), length, length, true), -1, 0, 1);
  } else {
    y = fourier(x, length, one_sided ? length / 2 + 1 : length, inverse);
  }
  return cast(move_axis(y, -2, axis), n.input().dtype());
}

Value stft(Node& n) {
  const Value signal = n.input().rank() == 2 ? unsqueeze(n.input(), 2) : n.input();
  const int64_t step = n.constant_integer(1), length = n.optional(3) ? n.constant_integer(3) : n.input(2).dim(0);
  require(step >= 1 && length >= 1 && length <= signal.dim(1), "frames of {} in steps of {} do not fit {}", length,
          step, signal.type());
  const Value starts = iota(signal, (signal.dim(1) - length) / step + 1) * step;
  Value frames = gather(widened(signal), unsqueeze(starts, 1) + iota(signal, length), 1);
  if (n.optional(2)) frames = frames * unsqueeze(n.input(2), 1);
  return cast(fourier(frames, length, n.flag("onesided", true) ? length / 2 + 1 : length, false), signal.dtype());
}

/// One triangle for each band, over the bins of a one-sided transform.
Value mel_weight_matrix(Node& n) {
  const int64_t bands = n.constant_integer(0), length = n.constant_integer(1);
  const auto mel = [&](size_t input) { return std::log1p(n.constant_real(input) / 700); };
  const Value steps = cast(iota(n.input(), unrolled(bands) + 2), DType::F64);
  const Value hertz = (emit(ops::exp, {steps * ((mel(4) - mel(3)) / (bands + 2)) + mel(3)}) - 1) * 700;
  const Value edges = emit(ops::floor, {hertz * (length + 1.0) / n.constant_real(2)});
  const Value bin = unsqueeze(cast(iota(edges, length / 2 + 1), DType::F64), 1), peak = slice(edges, 0, 1, bands);
  const Value foot = where(emit(ops::less, {bin, peak}), slice(edges, 0, 0, bands), slice(edges, 0, 2, bands));
  const Value slope = 1 - emit(ops::abs, {bin - peak}) / apply(ops::maximum, emit(ops::abs, {foot - peak}), 1);
  return cast(apply(ops::maximum, slope, 0), n.dtype("output_datatype", DType::F32));
}

}  // namespace

Converters signal_converters() {
  return {
      {"BlackmanWindow", [](Node& n) { return cosine_window(n, 0.42, 0.5, 0.08); }},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](Node& n) { return cosine_window(n, 0.5, 0.5); }},
      {"DFT", dft},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", stft},
  };
}

}  // namespace tessel::frontend
