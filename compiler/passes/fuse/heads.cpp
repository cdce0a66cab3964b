// The data movement on either side of attention, as the two ops that devices have for it.

#include <algorithm>
#include <unordered_map>

#include "compiler/ops/build.h"
#include "compiler/passes/fuse/rules.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

Value concat_heads(Op& op) {
  std::vector<Op*> chain;
  const View view = View::trace(op.result(), &chain);
  const Value heads = view.source;
  const auto axes = heads.defined_by(ops::sdpa) ? view.axes() : std::nullopt;
  if (!axes || axes->empty()) return {};
  const int64_t batch = heads.dim(0), count = heads.dim(1), queries = heads.dim(2), width = heads.dim(3);
  if (axes->back() != Factors{{count, queries * width}, {width, 1}}) return {};
  // The old moves cancel against the inverse of the new op, leaving only what they did to the rows.
  return replay(swap_axes(reshape(emit(ops::concat_heads, {heads}), {batch, queries, count, width}), 1, 2), chain);
}

/// A norm of each head goes after the split, so that the split is next to its product.
Value transpose_before_norm(Op& op) {
  const Op* norm = op.operand(0).only_user() ? op.operand(0).op() : nullptr;
  if (!norm || !(norm->is(ops::rms_norm, ops::layer_norm)) || norm->operand(ops::layer_norm.residual) ||
      !norm->operand(0).defined_by(ops::reshape) || op.attrs[attr::perm] != Ints{0, 2, 1, 3})
    return {};
  return emit(norm->def, {swap_axes(norm->operand(0), 1, 2), norm->operand(1), norm->operand(2)}, norm->attrs);
}

/// A `[B,H,S,D]` tensor whose heads are columns of a linear layer, however they were packed.
struct Projection {
  Value heads;
  Op* layer = nullptr;
  std::vector<Factors> rows;  // the batch and token axes, over the layer's rows
  Ints columns;
};

/// Looks back from an operand of attention, past what works on heads that are already split.
Value newly_split(Value value) {
  while (const Op* op = value.op()) {
    if (op->is(ops::concat) && op->attrs[attr::axis] == 2)
      value = op->operands().back();
    else if (op->is(ops::update_slice))
      value = op->operand(1);
    else if (op->is(ops::rotary, ops::rms_norm, ops::layer_norm))
      value = op->operand(0);
    else
      break;
  }
  return value;
}

std::optional<Projection> find_projection(Value operand) {
  Projection found{newly_split(operand)};
  const View view = View::trace_with_slices(found.heads);
  found.layer = view.source.defined_by(ops::linear);
  const auto axes = view.axes();
  if (!found.layer || !found.layer->attrs.empty() || !axes || !found.layer->operand(1).weight() ||
      (found.layer->operand(2) && !found.layer->operand(2).weight()))
    return std::nullopt;
  const int64_t width = view.source.dim(-1);
  found.rows = {(*axes)[0], (*axes)[2]};
  for (Factors& axis : found.rows) {
    for (Factor& factor : axis) {
      if (factor.stride == 0 || factor.stride % width != 0) return std::nullopt;
      factor.stride /= width;
    }
  }
  found.columns = {view.offset};
  for (const size_t axis : {1, 3}) {
    for (const Factor& factor : (*axes)[axis]) {
      Ints finer;
      for (const int64_t column : found.columns)
        for (int64_t i = 0; i < factor.size; ++i) finer.push_back(column + i * factor.stride);
      found.columns = std::move(finer);
    }
  }
  const bool all_rows = view.shape[0] * view.shape[2] * width == view.source.elements();
  return all_rows && std::ranges::max(found.columns) < width ? std::optional(found) : std::nullopt;
}

/// Whether `value` is read only on the way to these heads, so that its layer will not be needed any more.
bool feeds_only(Value value, const std::vector<Projection>& parts) {
  return std::ranges::contains(parts, value, &Projection::heads) ||
         std::ranges::all_of(value.users(), [&](const Op* user) {
           return (is_movement(user) || user->is(ops::slice)) && feeds_only(user->result(), parts);
         });
}

void merge(const std::vector<Projection>& parts, Op& earliest) {
  Builder builder(earliest);
  builder.sources.clear();
  const bool biased = std::ranges::any_of(parts, [](const Projection& part) { return !!part.layer->operand(2); });
  Values weights, biases;
  for (const Projection& part : parts) {
    for (const std::string& source : part.layer->sources)
      if (!std::ranges::contains(builder.sources, source)) builder.sources.push_back(source);
    const Value weight = builder.constant(part.layer->operand(1).weight());
    const Value columns = index_list(weight, part.columns);
    weights.push_back(gather(weight, columns, 1));
    if (const Value bias = part.layer->operand(2))
      biases.push_back(gather(reshape(builder.constant(bias.weight()), {bias.elements()}), columns, 0));
    else if (biased)
      biases.push_back(builder.constant(
          Tensor::from_reals(weight.dtype(), columns.shape(), std::vector<double>(part.columns.size()))));
  }
  const Value input = earliest.operand(0);
  std::vector<Factors> axes = parts[0].rows;
  for (Factors& axis : axes)
    for (Factor& factor : axis) factor.stride *= input.dim(-1);
  axes.push_back({{input.dim(-1), 1}});
  const Value packed = emit(
      ops::linear, {View::from_axes(input, axes).build(), concat(weights, 1), biased ? concat(biases, 0) : Value()});
  const Op& split = builder.create(
      {ops::split_heads, {{attr::heads, parts[0].heads.dim(1)}, {attr::kv_heads, parts[1].heads.dim(1)}}}, {packed});
  for (size_t i = 0; i < parts.size(); ++i) parts[i].heads.replace_uses_with(split.result(i));
}

}  // namespace

Rules head_rules() {
  return {{"concat-heads", ops::reshape, concat_heads},
          {"transpose-before-norm", ops::transpose, transpose_before_norm}};
}

void merge_projections(Function& function) {
  std::unordered_map<const Op*, size_t> order;
  for (Op* op : function.all_ops()) {
    order.emplace(op, order.size());
    if (!op->is(ops::sdpa)) continue;
    std::vector<Projection> parts;
    for (size_t i = 0; i < 3; ++i)
      if (auto found = find_projection(op->operand(i))) parts.push_back(std::move(*found));
    auto alike = [&](const Projection& part) {
      return part.layer->operand(0) == parts[0].layer->operand(0) && part.rows == parts[0].rows &&
             part.heads.dim(3) == parts[0].heads.dim(3) && order.contains(part.layer) &&
             &part.layer->block() == &op->block() && std::ranges::count(parts, part.heads, &Projection::heads) == 1 &&
             part.layer->operand(1).dtype() == part.heads.dtype() && feeds_only(part.layer->result(), parts);
    };
    if (parts.size() != 3 || !std::ranges::all_of(parts, alike) || parts[1].heads.shape() != parts[2].heads.shape())
      continue;
    merge(parts, *std::ranges::min(parts, {}, [&](const Projection& part) { return order[part.layer]; }).layer);
  }
}

}  // namespace tessel
