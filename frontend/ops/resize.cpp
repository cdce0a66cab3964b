// Resize works one axis at a time, as gathers with constant indices times constant weights.

#include <algorithm>

#include "frontend/ops/converters.h"
#include "frontend/ops/cubic.h"

namespace tessel::frontend {
namespace {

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

/// The nearest value of an integer dtype, still as a float. Halves go away from zero.
Value nearest_in(DType dtype, Value x) {
  const Value rounded = is_signed(dtype) ? emit(ops::sign, {x}) * emit(ops::floor, {emit(ops::abs, {x}) + 0.5})
                                         : emit(ops::floor, {x + 0.5});
  return clamp_to_range(rounded, dtype);
}

Value resize(Node& n) {
  const std::string mode = n.choice("mode", {"nearest", "linear", "cubic", "bilinear"}),
                    coordinates = coordinate_mode(n);
  Value x = n.input(), outside;
  std::vector<AxisResize> axes = resized_axes(n);
  // As in ONNX Runtime, antialiased integers are rounded after each axis from the last on.
  const bool rounds_each_axis = is_integer(x.dtype()) && mode != "nearest" && n.flag("antialias");
  if (rounds_each_axis)
    std::ranges::sort(axes, std::greater(), [&](const AxisResize& r) { return normalize_axis(r.axis, x.rank()); });
  for (const AxisResize& r : axes) {
    if (r.scale == 1 && r.roi_start == 0 && r.roi_end == 1) continue;
    std::vector<double> sources;
    for (int64_t i = 0; i < r.to; ++i) sources.push_back(source_position(coordinates, r, i));
    x = mode == "nearest" ? resize_nearest(n, x, r, sources) : resize_filtered(n, x, r, sources, mode == "cubic");
    if (rounds_each_axis) x = nearest_in(n.input().dtype(), x);
    if (coordinates != "tf_crop_and_resize") continue;
    for (double& source : sources) source = source < 0 || source > r.from - 1;
    const Value beyond = along(cast(table(x, {r.to}, sources), DType::Bool), r.axis, x.rank());
    outside = outside ? emit(ops::or_, {outside, beyond}) : beyond;
  }
  // A plain cubic Resize is rounded once, as in ONNX's reference. The cast truncates a linear one, as ONNX Runtime
  // does.
  if (mode == "cubic" && !rounds_each_axis && x.dtype() != n.input().dtype())
    x = clamp_to_range(emit(ops::round, {x}), n.input().dtype());
  if (outside) x = where(outside, scalar_like(x, n.real("extrapolation_value", 0)), x);
  return cast(x, n.input().dtype());
}

}  // namespace

Converters resize_converters() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace tessel::frontend
