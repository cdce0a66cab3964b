// Ops that read an image between its pixels, as gathers times weights.

#include <algorithm>
#include <utility>

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

/// Keys' cubic convolution kernel, for numbers and for tensors: its piece within distance 1, and the one beyond.
template <class T>
T cubic_near(T d, double a) {
  return (d * (a + 2) - (a + 3)) * d * d + 1;
}
template <class T>
T cubic_far(T d, double a) {
  return (((d - 5) * d + 8) * d - 4) * a;
}

/// How Resize treats one axis.
struct AxisResize {
  int64_t axis = 0;
  int64_t from = 0, to = 0;
  double scale = 1;
  double roi_start = 0, roi_end = 1;
};

std::string coordinate_mode(Node& n) {
  if (n.opset() < 11) return "asymmetric";
  return n.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                   "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

/// Where in the input the result's position `x` lies.
double source_position(std::string_view mode, const AxisResize& r, double x) {
  const double centred = (x + 0.5) / r.scale - 0.5, last = r.from - 1;
  if (mode == "asymmetric") return x / r.scale;
  if (mode == "tf_half_pixel_for_nn") return centred + 0.5;
  if (mode == "pytorch_half_pixel") return r.to == 1 ? 0 : centred;
  if (mode == "half_pixel_symmetric") return centred + r.from / 2.0 * (1 - r.to / (r.scale * r.from));
  if (mode == "align_corners") return r.to == 1 ? 0 : x * last / (r.to - 1);
  if (mode == "half_pixel") return centred;
  return r.to == 1 ? (r.roi_start + r.roi_end) * last / 2
                   : r.roi_start * last + x * (r.roi_end - r.roi_start) * last / (r.to - 1);
}

int64_t clamped_index(double position, int64_t size) {
  return static_cast<int64_t>(std::clamp<double>(position, 0, size - 1));
}

Value resize_nearest(Node& n, Value x, const AxisResize& r, const std::vector<double>& sources) {
  const std::string mode = n.opset() < 11
                               ? (r.scale < 1 ? "ceil" : "floor")
                               : n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  Ints indices;
  for (const double exact : sources) {
    const double p = static_cast<float>(exact);  // scales are f32, so a tie is one in f32
    const double rounded = mode == "floor"               ? std::floor(p)
                           : mode == "ceil"              ? std::ceil(p)
                           : mode == "round_prefer_ceil" ? std::floor(p + 0.5)
                                                         : std::ceil(p - 0.5);
    indices.push_back(clamped_index(rounded, r.from));
  }
  return indices == int_range(0, r.from) ? x : gather(x, index_list(x, indices), r.axis);
}

Value resize_filtered(Node& n, Value x, const AxisResize& r, const std::vector<double>& sources, bool cubic) {
  const double a = n.real("cubic_coeff_a", -0.75), squeeze = n.flag("antialias") ? std::min(r.scale, 1.0) : 1;
  const auto filter = [&](double d) {
    return !cubic ? std::max(1 - d, 0.0) : d <= 1 ? cubic_near(d, a) : d < 2 ? cubic_far(d, a) : 0;
  };
  const bool exclude_outside = n.flag("exclude_outside");
  const auto reach =
      unrolled(static_cast<int64_t>(std::min<double>(std::ceil((cubic ? 2 : 1) / squeeze), kMaxElements)));
  const auto weight = [&](double source, int64_t tap) {
    const double index = std::floor(source) + tap;
    return exclude_outside && (index < 0 || index >= r.from) ? 0 : filter(std::abs(index - source) * squeeze);
  };
  std::vector<double> totals(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    for (int64_t tap = 1 - reach; tap <= reach; ++tap) totals[i] += weight(sources[i], tap);
  }
  if (!is_float(x.dtype())) x = widened(x);
  Value sum;
  for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
    Ints indices;
    std::vector<double> weights;
    for (size_t i = 0; i < sources.size(); ++i) {
      indices.push_back(clamped_index(std::floor(sources[i]) + tap, r.from));
      weights.push_back(totals[i] == 0 ? 0 : weight(sources[i], tap) / totals[i]);
    }
    sum = plus(gather(x, index_list(x, indices), r.axis) * along(table(x, {r.to}, weights), r.axis, x.rank()), sum);
  }
  return sum;
}

std::vector<AxisResize> resized_axes(Node& n) {
  const Value x = n.input();
  const auto reals = [&](size_t input) {
    return n.optional(input) ? n.constant(n.input(input)).reals() : std::vector<double>();
  };
  const Ints axes = n.ints("axes", int_range(0, x.rank()));
  const std::vector<double> sizes = reals(3),
                            roi = coordinate_mode(n) == "tf_crop_and_resize" ? reals(1) : std::vector<double>();
  std::vector<double> scales = !sizes.empty()    ? sizes
                               : n.has("scales") ? n.reals("scales")
                                                 : reals(n.opset() < 11 ? 1 : 2);
  require(scales.size() == axes.size() && (roi.empty() || roi.size() == 2 * axes.size()) && !axes.empty(),
          "its scales, sizes or roi do not fit {} axes", axes.size());

  for (size_t i = 0; i < sizes.size(); ++i) scales[i] /= x.dim(axes[i]);
  const std::string policy = n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!sizes.empty() && policy != "stretch") {
    scales.assign(axes.size(), policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));
  }
  std::vector<AxisResize> result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = x.dim(axes[i]);
    const double to = sizes.empty() ? std::floor(static_cast<float>(from * scales[i])) : std::round(from * scales[i]);
    require(from > 0 && scales[i] > 0 && to <= 1 << 24, "cannot resize axis {} of {} by {}", axes[i], x.type(),
            scales[i]);
    result.push_back({axes[i], from, static_cast<int64_t>(to), scales[i], roi.empty() ? 0 : roi[i],
                      roi.empty() ? 1 : roi[i + axes.size()]});
    require(std::isfinite(result.back().roi_start - result.back().roi_end), "its roi is not finite");
  }
  return result;
}

Value resize(Node& n) {
  const std::string mode = n.choice("mode", {"nearest", "linear", "cubic", "bilinear"}),
                    coordinates = coordinate_mode(n);
  Value x = n.input(), outside;
  for (const AxisResize& r : resized_axes(n)) {
    if (r.scale == 1 && r.roi_start == 0 && r.roi_end == 1) continue;
    std::vector<double> sources;
    for (int64_t i = 0; i < r.to; ++i) sources.push_back(source_position(coordinates, r, i));
    x = mode == "nearest" ? resize_nearest(n, x, r, sources) : resize_filtered(n, x, r, sources, mode == "cubic");
    if (coordinates != "tf_crop_and_resize") continue;
    for (double& source : sources) source = source < 0 || source > r.from - 1;
    const Value beyond = along(cast(table(x, {r.to}, sources), DType::Bool), r.axis, x.rank());
    outside = outside ? emit("or", {outside, beyond}) : beyond;
  }
  if (outside) x = where(outside, scalar_like(x, n.real("extrapolation_value", 0)), x);
  return cast(x, n.input().dtype());
}

/// One pixel along one axis for each sample: its position, as a whole float that may lie outside, and its weight.
struct Tap {
  Value position, weight;
};
using Taps = std::vector<Tap>;

Taps linear_taps(Value position) {
  const Value below = emit("floor", {position}), fraction = position - below;
  return {{below, 1 - fraction}, {below + 1, fraction}};
}

Taps cubic_taps(Value position) {
  const Value below = emit("floor", {position}), t = position - below;
  return {{below - 1, cubic_far(t + 1, -0.75)},
          {below, cubic_near(t, -0.75)},
          {below + 1, cubic_near(1 - t, -0.75)},
          {below + 2, cubic_far(2 - t, -0.75)}};
}

/// Samples `image`, which is `[N,C,sizes...]`, with taps of shape `[N,P]` for each spatial axis, and gives `[N,C,P]`.
/// Pixels outside the image are zero.
Value sample(Value image, const std::vector<Taps>& axes) {
  Taps corners{{}};  // with flat indices for positions
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const double size = image.dim(2 + i);
    for (const Tap& corner : std::exchange(corners, {})) {
      for (const Tap& tap : axes[i]) {
        const Value inside = emit("equal", {clamp(tap.position, 0, size - 1), tap.position});
        const Value index = cast(where(inside, tap.position, scalar_like(tap.position, 0)), DType::I64);
        const Value weight = where(inside, tap.weight, scalar_like(tap.weight, 0));
        corners.push_back(i == 0 ? Tap{index, weight} : Tap{corner.position * size + index, corner.weight * weight});
      }
      unrolled(std::ssize(corners));
    }
  }
  const Value pixels = regroup(widened(image), 2, image.rank(), {-1});
  Value sum;
  for (const Tap& corner : corners) {
    const Value index = broadcast(unsqueeze(corner.position, 1), {image.dim(0), image.dim(1), corner.position.dim(1)});
    sum = plus(emit("gather_elements", {pixels, index}, {{"axis", 2}}) * unsqueeze(corner.weight, 1), sum);
  }
  return sum;
}

Taps grid_taps(Node& n, Value coordinate, double size) {
  const std::string mode = n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  const double low = n.flag("align_corners") ? 0 : -0.5, span = size - 1 - 2 * low;
  const auto brought_inside = [&](Value p) {
    if (padding == "reflection" && span > 0) p = (low + span) - emit("abs", {apply("mod", p - low, 2 * span) - span});
    return padding == "zeros" ? p : clamp(p, 0, size - 1);
  };
  const Value position = (coordinate + 1) * (span / 2) + low;
  if (mode == "nearest") return {{emit("round", {brought_inside(position)}), scalar_like(position, 1)}};
  if (mode.ends_with("linear")) return linear_taps(brought_inside(position));
  Taps taps = cubic_taps(position);
  for (Tap& tap : taps) tap.position = brought_inside(tap.position);
  return taps;
}

Value grid_sample(Node& n) {
  const Value x = n.input(0), grid = n.input(1);
  const int64_t rank = x.rank() - 2;
  require(rank >= 1 && grid.rank() == x.rank() && grid.dim(-1) == rank, "{} is no grid for {}", grid.type(), x.type());
  const Value points = regroup(widened(grid), 1, rank + 1, {-1});
  std::vector<Taps> axes;
  for (int64_t i = 0; i < rank; ++i) axes.push_back(grid_taps(n, pick(points, 2, rank - 1 - i), x.dim(2 + i)));
  return cast(regroup(sample(x, axes), 2, 3, Shape(grid.shape().begin() + 1, grid.shape().end() - 1)), x.dtype());
}

}  // namespace

Converters sampling_converters() { return {{"GridSample", grid_sample}, {"Resize", resize}, {"Upsample", resize}}; }

}  // namespace tessel::frontend
