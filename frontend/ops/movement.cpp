// Ops that rearrange elements in a way that is known at compile time.

#include <algorithm>

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

Ints sorted_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) fail("the axes {} are not distinct", to_string(axes));
  return axes;
}

Ints required_list(Node& n, std::string_view attribute, size_t input) {
  return n.has(attribute) ? n.ints(attribute) : n.constant_ints(input);
}

Value convert_reshape(Node& n) {
  Shape shape = required_list(n, "shape", 1);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !n.flag("allowzero")) shape[axis] = n.input().dim(axis);
  }
  return fit(n.input(), shape);
}

Value flatten(Node& n) {
  const Value x = n.input();
  const int64_t axis = n.integer("axis", 1) == x.rank() ? x.rank() : n.axis(x.rank(), 1);
  return reshape(x, {extent(x, 0, axis), extent(x, axis)});
}

Value convert_squeeze(Node& n) {
  const Value x = n.input();
  const Ints axes = sorted_axes(n.list("axes", 1).value_or(Ints()), x.rank());
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool dropped = axes.empty() ? x.dim(axis) == 1 : std::ranges::binary_search(axes, axis);
    require(!dropped || x.dim(axis) == 1, "axis {} of {} does not have size 1", axis, x.type());
    if (!dropped) shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

Value convert_unsqueeze(Node& n) {
  const Ints axes = required_list(n, "axes", 1);
  Shape shape = n.input().shape();
  for (int64_t axis : sorted_axes(axes, std::ssize(shape) + std::ssize(axes))) shape.insert(shape.begin() + axis, 1);
  return reshape(n.input(), shape);
}

Value convert_transpose(Node& n) {
  Ints reversed = int_range(0, n.input().rank());
  std::ranges::reverse(reversed);
  return transpose(n.input(), n.ints("perm", reversed));
}

Value convert_slice(Node& n) {
  Value x = n.input();
  const Ints starts = required_list(n, "starts", 1), ends = required_list(n, "ends", 2);
  const Ints axes = n.list("axes", 3).value_or(int_range(0, std::ssize(starts)));
  const Ints steps = n.list("steps", 4).value_or(Ints(starts.size(), 1));
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "its starts, ends, axes and steps differ in length");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t size = x.dim(axes[i]);
    require(steps[i] != 0, "a step is zero");
    if (size == 0) continue;
    const int64_t step = std::clamp(steps[i], -size, size);
    const int64_t backward = step < 0 ? 1 : 0;
    const auto absolute = [&](int64_t index) { return index < 0 ? index + size : index; };
    const int64_t start = std::clamp<int64_t>(absolute(starts[i]), 0, size - backward);
    const int64_t end = std::clamp(absolute(ends[i]), -backward, size - backward);
    const int64_t count = ceil_div(std::max<int64_t>(backward ? start - end : end - start, 0), std::abs(step));
    x = slice(x, axes[i], count == 0 ? 0 : start, count, step);
  }
  return x;
}

Values convert_split(Node& n) {
  const Value x = n.input();
  const int64_t axis = n.axis(x.rank(), 0);
  Ints sizes = n.list("split", 1).value_or(Ints());
  if (sizes.empty()) {
    const int64_t parts = static_cast<int64_t>(n.output_count()), each = ceil_div(x.dim(axis), parts);
    for (int64_t i = 0; i < parts; ++i) sizes.push_back(std::clamp<int64_t>(x.dim(axis) - i * each, 0, each));
  }
  return split(x, axis, sizes);
}

Value convert_concat(Node& n) {
  Values parts = n.inputs();
  // Exporters write an empty cache with any shape.
  const auto is_empty = [](Value part) { return part.elements() == 0; };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  return concat(parts, n.integer("axis", 1));
}

Value tile(Node& n) {
  Value x = n.input();
  const Ints repeats = n.constant_ints(1);
  require(std::ssize(repeats) == x.rank(), "it has {} repeats for {}", repeats.size(), x.type());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = x.shape();
    shape.insert(shape.begin() + axis, repeats[axis]);
    x = regroup(broadcast(unsqueeze(x, axis), shape), axis, axis + 2, {-1});
  }
  return x;
}

/// Where the padded position `index` takes its value from.
int64_t border_source(std::string_view mode, int64_t index, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  index = (index % period + period) % period;
  return index < size ? index : period - index;
}

Value pad_axis(Node& n, Value x, int64_t axis, int64_t before, int64_t after) {
  const std::string mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (before == 0 && after == 0) return x;
  if (mode != "constant") {
    require(x.dim(axis) > 0, "an empty axis has nothing to pad with");
    Ints sources = int_range(-unrolled(before), x.dim(axis) + unrolled(after));
    for (int64_t& index : sources) index = border_source(mode, index, x.dim(axis));
    return gather(x, index_list(x, sources), axis);
  }
  if (!n.optional(2) || n.input(2).elements() == 0) return pad(x, axis, before, after, n.real("value", 0));
  // The op takes its value as a double, which does not hold every 64-bit integer.
  if (n.is_constant(n.input(2)) && (is_float(x.dtype()) || std::abs(n.constant_real(2)) < 0x1p53))
    return pad(x, axis, before, after, n.constant_real(2));
  const Value padded = pad(x, axis, before, after), index = positions(padded, axis);
  const Value inside =
      emit(ops::and_, {apply(ops::greater_equal, index, before), apply(ops::less, index, before + x.dim(axis))});
  return where(inside, padded, reshape(n.input(2), {}));
}

Value convert_pad(Node& n) {
  Value x = n.input();
  const Ints pads = required_list(n, "pads", 1), axes = n.list("axes", 3).value_or(int_range(0, x.rank()));
  require(pads.size() == 2 * axes.size(), "it has {} pads for {} axes", pads.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto bounded = [](int64_t pad) { return std::clamp(pad, -kMaxElements, kMaxElements); };
    const int64_t before = bounded(pads[i]), after = bounded(pads[i + axes.size()]);
    const auto padded = [&](Value part) {
      return pad_axis(n, part, axes[i], std::max<int64_t>(before, 0), std::max<int64_t>(after, 0));
    };
    const auto cut = [&](Value part) {
      return slice(part, axes[i], std::max<int64_t>(-before, 0),
                   part.dim(axes[i]) + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0));
    };
    // A cut may reach into constant padding; the other modes pad with what the cut leaves.
    x = n.text("mode", "constant") == "constant" ? cut(padded(x)) : padded(cut(x));
  }
  return x;
}

bool depth_first(Node& n) { return n.choice("mode", {"DCR", "CRD"}) == "DCR"; }

Value depth_to_space(Node& n) {
  const int64_t block = n.count("blocksize");
  require_rank(n.input(), 4);
  const Value x = depth_first(n) ? transpose(regroup(n.input(), 1, 2, {block, block, -1}), {0, 3, 4, 1, 5, 2})
                                 : transpose(regroup(n.input(), 1, 2, {-1, block, block}), {0, 1, 4, 2, 5, 3});
  return regroup(x, 2, 6, {x.dim(2) * block, x.dim(4) * block});
}

Value space_to_depth(Node& n) {
  const int64_t block = n.count("blocksize");
  require_rank(n.input(), 4);
  const Value x = regroup(n.input(), 2, 4, {n.input().dim(2) / block, block, n.input().dim(3) / block, block});
  return regroup(transpose(x, depth_first(n) ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}), 1, 4, {-1});
}

}  // namespace

Converters movement_converters() {
  return {
      {"Concat", convert_concat},
      {"DepthToSpace", depth_to_space},
      {"Expand", [](Node& n) { return broadcast(n.input(), broadcast_shapes(n.input().shape(), n.constant_ints(1))); }},
      {"Flatten", flatten},
      {"Identity", [](Node& n) { return n.items(); }},
      {"Pad", convert_pad},
      {"Reshape", convert_reshape},
      {"Slice", convert_slice},
      {"SpaceToDepth", space_to_depth},
      {"Split", convert_split},
      {"Squeeze", convert_squeeze},
      {"Tile", tile},
      {"Transpose", convert_transpose},
      {"Unsqueeze", convert_unsqueeze},
  };
}

}  // namespace tessel::frontend
