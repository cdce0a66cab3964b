#include "backend/weight_parts.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/core/convert.h"

namespace tessel {
namespace {

/// Reading a shorter run of elements costs as much as reading this many.
constexpr int64_t kShortestRun = 64;

Box whole(const Shape& shape) { return {Ints(shape.size()), shape}; }

/// The elements of a box lie in memory as `count` runs of `length`, one for each index of the axes before `axis`.
struct Runs {
  Runs(const Shape& shape, const Box& box) : axis(std::max<size_t>(shape.size(), 1) - 1) {
    while (axis > 0 && box.size[axis] == shape[axis]) --axis;
    count = element_count(std::span(box.size).first(axis));
    length = element_count(std::span(box.size).subspan(axis));
  }

  size_t axis;
  int64_t count;
  int64_t length;
};

Tensor copy_box(const std::byte* data, const TensorType& type, const Box& box) {
  Tensor part(type.dtype, box.size);
  const Runs runs(type.shape, box);
  const Ints strides = row_major_strides(type.shape);
  const int64_t first = std::inner_product(box.start.begin(), box.start.end(), strides.begin(), int64_t{0});
  const int64_t width = element_bytes(type.dtype);
  for (int64_t run = 0; run < runs.count; ++run) {
    int64_t from = first;
    for (int64_t axis = static_cast<int64_t>(runs.axis), rest = run; axis-- > 0; rest /= box.size[axis])
      from += rest % box.size[axis] * strides[axis];
    std::memcpy(part.data() + run * runs.length * width, data + from * width, runs.length * width);
  }
  return part;
}

Tensor crop(const Tensor& tensor, const Box& box) {
  if (Runs(tensor.shape(), box).count != 1) return copy_box(tensor.data(), tensor.type(), box);
  const Ints strides = row_major_strides(tensor.shape());
  return tensor.view(box.size, std::inner_product(box.start.begin(), box.start.end(), strides.begin(), int64_t{0}));
}

/// An op that computes `box` of a weight from parts of other weights.
struct Recipe {
  Box box;
  OpCall call;
  std::vector<std::pair<Weight, Box>> operands;
};

void widen(Box& box, const Shape& shape, size_t axis, int64_t multiple) {
  const int64_t end = std::min(round_up(box.start[axis] + box.size[axis], multiple), shape[axis]);
  box.start[axis] -= box.start[axis] % multiple;
  box.size[axis] = end - box.start[axis];
}

void through_broadcasting(Recipe& recipe) {
  for (auto& [operand, box] : recipe.operands)
    for (size_t axis = 0, skipped = recipe.box.size.size() - box.size.size(); axis < box.size.size(); ++axis) {
      if (box.size[axis] == 1) continue;
      box.start[axis] = recipe.box.start[skipped + axis];
      box.size[axis] = recipe.box.size[skipped + axis];
    }
}

void through_concat(Recipe& recipe) {
  const int64_t axis = recipe.call.attrs[attr::axis];
  int64_t start = recipe.box.start[axis];
  for (auto& [operand, box] : recipe.operands) {
    const int64_t size = box.size[axis];
    box = recipe.box;
    box.start[axis] = std::clamp<int64_t>(start, 0, size);
    box.size[axis] = std::clamp<int64_t>(start + recipe.box.size[axis], 0, size) - box.start[axis];
    start -= size;
  }
}

void through_pad(Recipe& recipe) {
  Attributes& attrs = recipe.call.attrs;
  const int64_t axis = attrs[attr::axis];
  const int64_t start = recipe.box.start[axis] - attrs[attr::before];
  const int64_t wanted = recipe.box.size[axis];
  Box& box = recipe.operands[0].second;
  const int64_t size = box.size[axis];
  box = recipe.box;
  box.start[axis] = std::clamp<int64_t>(start, 0, size);
  box.size[axis] = std::clamp<int64_t>(start + wanted, 0, size) - box.start[axis];
  const int64_t before = std::clamp<int64_t>(-start, 0, wanted);
  attrs.set({attr::before, before}).set({attr::after, wanted - before - box.size[axis]});
}

void through_slice(Recipe& recipe) {
  Attributes& attrs = recipe.call.attrs;
  const int64_t axis = attrs[attr::axis];
  const int64_t step = attrs[attr::step];
  const int64_t first = attrs[attr::start] + recipe.box.start[axis] * step;
  const int64_t last = first + (recipe.box.size[axis] - 1) * step;
  Box& box = recipe.operands[0].second = recipe.box;
  box.start[axis] = std::min(first, last);
  box.size[axis] = std::abs(last - first) + 1;
  attrs.set({attr::start, first - box.start[axis]}).set({attr::size, recipe.box.size[axis]});
}

/// The indices narrow with the result; the data on all axes but the one that they index.
void through_gather(Recipe& recipe) {
  const auto axis = static_cast<size_t>(recipe.call.attrs[attr::axis]);
  Box &data = recipe.operands[0].second, &indices = recipe.operands[1].second;
  for (size_t i = 0, end = axis + indices.size.size(); i < recipe.box.size.size(); ++i) {
    Box& box = i >= axis && i < end ? indices : data;
    const size_t own = i < axis ? i : i < end ? i - axis : i - end + axis + 1;
    box.start[own] = recipe.box.start[i];
    box.size[own] = recipe.box.size[i];
  }
}

/// A reshape maps groups of axes onto each other. Within a group, a range is a box on both sides if it narrows only
/// the first axis, and only by steps that are whole on both sides.
void through_reshape(Recipe& recipe, const Shape& to, int64_t last_axis_multiple) {
  Box& source = recipe.operands[0].second;
  const Shape from = source.size;
  for (size_t i = 0, j = 0;;) {
    while (i < from.size() && from[i] == 1) ++i;
    while (j < to.size() && to[j] == 1) ++j;
    if (j == to.size()) break;
    const size_t from_axis = i++;
    const size_t to_axis = j++;
    int64_t from_step = 1;
    int64_t to_step = 1;
    while (from[from_axis] * from_step != to[to_axis] * to_step) {
      if (from[from_axis] * from_step < to[to_axis] * to_step) {
        from_step *= from[i++];
      } else {
        widen(recipe.box, to, j, to[j]);
        to_step *= to[j++];
      }
    }
    const int64_t multiple = std::lcm(from_step, to_step) / to_step;
    widen(recipe.box, to, to_axis, std::lcm(multiple, to_axis + 1 == to.size() ? last_axis_multiple : 1));
    source.start[from_axis] = recipe.box.start[to_axis] * to_step / from_step;
    source.size[from_axis] = recipe.box.size[to_axis] * to_step / from_step;
  }
}

/// The recipe's box contains `wanted`, which is not empty. It is the whole weight for an op that cannot be narrowed.
Recipe recipe_for(const WeightNode& node, const Box& wanted) {
  const auto& [call, operands] = std::get<Computation>(node.content);
  const Shape& shape = node.type.shape;
  Recipe recipe{wanted, call};
  for (const Weight& operand : operands)
    recipe.operands.emplace_back(operand, operand ? whole(operand->type.shape) : Box{});

  // Neighbours share an exponent in a block float, so they are rounded together.
  const int64_t group = is_block_float(node.type.dtype) ? kBlockFloatGroup : 1;
  if (!shape.empty()) widen(recipe.box, shape, shape.size() - 1, group);

  if (call.has(OpDef::kElementwise) || call.is(ops::broadcast, ops::bitcast)) {
    through_broadcasting(recipe);
  } else if (call.is(ops::transpose)) {
    const Ints inverse = inverse_permutation(call.attrs[attr::perm]);
    recipe.operands[0].second = {permuted(recipe.box.start, inverse), permuted(recipe.box.size, inverse)};
  } else if (call.is(ops::reshape)) {
    through_reshape(recipe, shape, group);
  } else if (call.is(ops::slice)) {
    through_slice(recipe);
  } else if (call.is(ops::concat)) {
    through_concat(recipe);
  } else if (call.is(ops::gather)) {
    through_gather(recipe);
  } else if (call.is(ops::pad)) {
    through_pad(recipe);
  } else {
    recipe.box = whole(shape);
  }
  if (call.is(ops::broadcast, ops::reshape)) recipe.call.attrs.set({attr::shape, recipe.box.size});
  return recipe;
}

}  // namespace

Tensor read_part(const Weight& weight, const Box& box) {
  const TensorType& type = weight->type;
  if (element_count(box.size) == 0) return {type.dtype, box.size};
  const auto* range = std::get_if<FileRange>(&weight->content);
  if (range && range->offset % element_bytes(type.dtype) != 0)
    return copy_box(range->file->bytes().data() + range->offset, type, box);
  if (!std::holds_alternative<Computation>(weight->content)) return crop(read_weight(weight), box);

  const Recipe recipe = recipe_for(*weight, box);
  Tensors operands;
  for (const auto& [operand, part] : recipe.operands) operands.push_back(operand ? read_part(operand, part) : Tensor());
  Box within = box;
  for (size_t axis = 0; axis < box.start.size(); ++axis) within.start[axis] -= recipe.box.start[axis];
  return crop(evaluate(recipe.call, operands)[0], within);
}

PartCost part_cost(const Weight& weight, const Box& box) {
  if (!weight || element_count(box.size) == 0) return {};
  if (!std::holds_alternative<Computation>(weight->content)) {
    const Runs runs(weight->type.shape, box);
    return {runs.count * std::max(runs.length, kShortestRun), runs.count > 1};
  }
  const Recipe recipe = recipe_for(*weight, box);
  PartCost cost{element_count(recipe.box.size)};
  for (const auto& [operand, part] : recipe.operands) {
    const PartCost more = part_cost(operand, part);
    cost = {cost.elements + more.elements, cost.scattered || more.scattered};
  }
  return cost;
}

}  // namespace tessel
