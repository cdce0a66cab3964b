// Ops that read an image between its pixels, at positions known only at run time.

#include <utility>

#include "frontend/ops/converters.h"
#include "frontend/ops/cubic.h"
#include "frontend/ops/window.h"

namespace tessel::frontend {
namespace {

/// One pixel along one axis for each sample: its position, as a whole float that may lie outside, and its weight.
struct Tap {
  Value position, weight;
};
using Taps = std::vector<Tap>;

Taps linear_taps(Value position) {
  const Value below = emit(ops::floor, {position}), fraction = position - below;
  return {{below, 1 - fraction}, {below + 1, fraction}};
}

Taps cubic_taps(Value position) {
  const Value below = emit(ops::floor, {position}), t = position - below;
  return {{below - 1, cubic_far(t + 1, -0.75)},
          {below, cubic_near(t, -0.75)},
          {below + 1, cubic_near(1 - t, -0.75)},
          {below + 2, cubic_far(2 - t, -0.75)}};
}

/// Samples `image`, which is `[N,C,sizes...]`, with taps of shape `[N,P]` for each spatial axis, and gives `[N,C,P]`.
/// Pixels outside the image are zero. `combine` is the binary op that joins the weighted pixels.
Value sample(Value image, const std::vector<Taps>& axes, OpType combine = ops::add) {
  Taps corners{{}};  // with flat indices for positions
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const double size = image.dim(2 + i);
    for (const Tap& corner : std::exchange(corners, {})) {
      for (const Tap& tap : axes[i]) {
        const Value nearest = clamp(tap.position, 0, size - 1), inside = emit(ops::equal, {nearest, tap.position});
        const Value index = cast(where(inside, nearest, scalar_like(tap.position, 0)), DType::I64);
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
    const Value term = gather_elements(pixels, index, 2) * unsqueeze(corner.weight, 1);
    sum = sum ? emit(combine, {sum, term}) : term;
  }
  return sum;
}

Taps grid_taps(Node& n, Value coordinate, double size) {
  const std::string mode = n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  const double low = n.flag("align_corners") ? 0 : -0.5, span = size - 1 - 2 * low;
  const auto brought_inside = [&](Value p) {
    if (padding == "reflection" && span > 0)
      p = (low + span) - emit(ops::abs, {apply(ops::mod, p - low, 2 * span) - span});
    return padding == "zeros" ? p : clamp(p, 0, size - 1);
  };
  const Value position = (coordinate + 1) * (span / 2) + low;
  if (mode == "nearest") return {{emit(ops::round, {brought_inside(position)}), scalar_like(position, 1)}};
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

Value deform_conv(Node& n) {
  const Value x = n.input(0), weight = n.input(1), offsets = widened(n.input(2));
  const Window window(n, spatial_shape(x), spatial_shape(weight));
  const Shape result = spatial_shape(offsets);
  require(result.size() == window.rank(), "the offsets {} do not fit {}", offsets.type(), x.type());
  const int64_t rank = std::ssize(result), images = x.dim(0) * n.count("offset_group", 1), groups = n.count("group", 1);

  // Each offset group is an image of its own, sampled at [kernel..., result...].
  Shape grid{images};
  grid.append_range(window.kernel);
  grid.append_range(result);
  const Value shifts = fit(offsets, {images, extent(weight, 2), rank, -1});
  std::vector<Taps> axes;
  for (int64_t i = 0; i < rank; ++i) {
    const Value shift = reshape(pick(shifts, 2, i), grid);
    const Value regular =
        positions(shift, 1 + i) * window.dilations[i] + positions(shift, 1 + rank + i) * window.strides[i];
    axes.push_back(linear_taps(fit(shift + cast(regular - window.before[i], shift.dtype()), {images, -1})));
  }
  Value columns = sample(regroup(x, 0, 2, {images, -1}), axes);
  if (n.optional(4)) columns = columns * fit(n.input(4), {images, 1, -1});
  columns = fit(columns, {x.dim(0), groups, extent(weight, 1), -1});
  const Value y = regroup(matmul(fit(widened(weight), {groups, -1, extent(weight, 1)}), columns), 3, 4, result);
  return cast(plus(regroup(y, 1, 3, {-1}), n.optional(3) ? along(n.input(3), 1, x.rank()) : Value()), x.dtype());
}

/// The images count as one more spatial axis, which is sampled at [region, row, its sample, column, its sample].
Value roi_align(Node& n) {
  const Value x = n.input(0);
  require_rank(x, 4);
  require(n.integer("sampling_ratio", 0) > 0, "without a sampling_ratio, the number of samples depends on the data");
  const int64_t samples = n.count("sampling_ratio");
  const Shape grid{n.input(1).dim(0), n.count("output_height", 1), samples, n.count("output_width", 1), samples};
  const auto flat = [&](Value part) { return fit(broadcast(part, grid), {1, -1}); };
  const bool centred = n.text("coordinate_transformation_mode", n.opset() < 16 ? "" : "half_pixel") == "half_pixel";
  const Value boxes = widened(n.input(1)) * n.real("spatial_scale", 1) - (centred ? 0.5 : 0);

  // Looking the indices up makes one out of range an error, where sampling would give zeros.
  const Value image = flat(along(gather(cast(iota(x, x.dim(0)), boxes.dtype()), n.input(2), 0), 0, 5));
  std::vector<Taps> axes{{{image, scalar_like(image, 1)}}};
  for (int64_t i : {0, 1}) {
    const Value start = along(pick(boxes, 1, 1 - i), 0, 5), span = along(pick(boxes, 1, 3 - i), 0, 5) - start;
    const int64_t count = grid[1 + 2 * i] * samples, size = x.dim(2 + i);
    const Value steps = regroup(along(iota(x, count), 1 + 2 * i, 4), 1 + 2 * i, 2 + 2 * i, {-1, samples});
    const Value position =
        flat(start + (cast(steps, span.dtype()) + 0.5) * (centred ? span : apply(ops::maximum, span, 1)) / count);
    const Value near = emit(ops::equal, {clamp(position, -1, size), position});
    for (Tap& tap : axes.emplace_back(linear_taps(clamp(position, 0, size - 1))))
      tap.weight = tap.weight * cast(near, span.dtype());
  }
  const bool average = n.choice("mode", {"avg", "max"}) == "avg";
  const Value values =
      regroup(sample(unsqueeze(swap_axes(x, 0, 1), 0), axes, average ? ops::add : ops::maximum), 2, 3, grid);
  const Value bins = reshape(reduce(average ? ops::reduce_mean : ops::reduce_max, values, {4, 6}),
                             {x.dim(1), grid[0], grid[1], grid[3]});
  return cast(swap_axes(bins, 0, 1), x.dtype());
}

}  // namespace

Converters sampling_converters() {
  return {{"RoiAlign", roi_align}, {"DeformConv", deform_conv}, {"GridSample", grid_sample}};
}

}  // namespace tessel::frontend
