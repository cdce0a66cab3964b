// Gathers and scatters whose indices are known. Exporters write slices, repeats and whole-tensor assignments this way.

#include <algorithm>

#include "compiler/ir/constants.h"
#include "compiler/ops/build.h"
#include "compiler/passes/simplify/rules.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

constexpr int64_t kMaxIndices = int64_t{1} << 20;

std::optional<Ints> known_indices(Value indices) {
  if (indices.elements() == 0 || indices.elements() > kMaxIndices) return std::nullopt;
  const Weight weight = ConstantFinder().find(indices);
  return weight ? std::optional(read_weight(weight).ints()) : std::nullopt;
}

/// False if it is out of range, which is left for the kernel to report.
bool normalize_index(int64_t& index, int64_t size) {
  if (index < 0) index += size;
  return index >= 0 && index < size;
}

/// The indices as a start and strided digits, outermost first, if they are that regular.
std::optional<Factors> as_factors(const Ints& indices) {
  Factors factors;
  for (int64_t period = 1; period < std::ssize(indices); period *= factors.front().size) {
    Factor factor{1, indices[period] - indices[0]};
    auto continues = [&](int64_t first) {
      if (first + period > std::ssize(indices)) return false;
      for (int64_t i = 0; i < period; ++i)
        if (indices[first + i] != indices[i] + factor.size * factor.stride) return false;
      return true;
    };
    while (continues(factor.size * period)) ++factor.size;
    if (factor.size == 1) return std::nullopt;
    factors.insert(factors.begin(), factor);
  }
  return factors;
}

/// Indices that step through one range, perhaps repeating, are a slice and a broadcast.
Value gather_as_slice(Op& op) {
  const Value x = op.operand(0);
  const int64_t axis = op.attrs[attr::axis];
  std::optional<Ints> indices = op.operand(1).weight() ? known_indices(op.operand(1)) : std::nullopt;
  if (!indices || !std::ranges::all_of(*indices, [&](int64_t& index) { return normalize_index(index, x.dim(axis)); }))
    return {};
  const std::optional<Factors> factors = as_factors(*indices);
  if (!factors || x.rank() + std::ssize(*factors) > kMaxRank) return {};
  Factor range{1, 0};
  Shape small(x.shape().begin(), x.shape().begin() + axis), full = small;
  for (const Factor& factor : *factors) {
    if (factor.stride != 0) {
      if (range.size > 1 && range.stride != factor.stride * factor.size) return {};
      range = {range.size * factor.size, factor.stride};
    }
    small.push_back(factor.stride == 0 ? 1 : factor.size);
    full.push_back(factor.size);
  }
  for (Shape* shape : {&small, &full}) shape->insert(shape->end(), x.shape().begin() + axis + 1, x.shape().end());
  const Value part = slice(x, axis, indices->front(), range.size, range.size > 1 ? range.stride : 1);
  return reshape(broadcast(reshape(part, small), full), op.result().shape());
}

Value sink_repeated_indices(Op& op) {
  const Value indices = op.operand(1);
  if (!indices.defined_by(ops::broadcast) || op.attrs[attr::batch_dims] != 0) return {};
  const Value few = without_repeats(indices);
  if (few == indices || (op.is(ops::gather_nd) && few.dim(-1) != indices.dim(-1))) return {};
  return broadcast(emit(op.def, {op.operand(0), few}, op.attrs), op.result().shape());
}

Value gather_nd_as_gather(Op& op) {
  const Value x = op.operand(0);
  std::optional<Ints> indices = op.attrs[attr::batch_dims] == 0 ? known_indices(op.operand(1)) : std::nullopt;
  if (!indices) return {};
  const int64_t depth = op.operand(1).dim(-1);
  Ints flat(indices->size() / depth);
  for (int64_t i = 0; i < std::ssize(*indices); ++i) {
    if (!normalize_index((*indices)[i], x.dim(i % depth))) return {};
    flat[i / depth] = flat[i / depth] * x.dim(i % depth) + (*indices)[i];
  }
  Shape rows(x.shape().begin() + depth - 1, x.shape().end());
  rows[0] = element_count(std::span(x.shape()).first(depth));
  return reshape(gather(reshape(x, rows), index_list(x, flat), 0), op.result().shape());
}

/// Whether each element of `coordinates` is its own index along `axis`.
bool counts_along(Value coordinates, int64_t axis) {
  const Value few = without_repeats(coordinates);
  const std::optional<Ints> values = few.dim(axis) == coordinates.dim(axis) ? known_indices(few) : std::nullopt;
  if (!values) return false;
  const int64_t stride = row_major_strides(few.shape())[axis], size = few.dim(axis);
  for (int64_t i = 0; i < std::ssize(*values); ++i)
    if ((*values)[i] != i / stride % size) return false;
  return true;
}

/// `x[:, :, :T] = y`, where T turns out to be the whole axis.
Value scatter_everywhere(Op& op) {
  const Value indices = op.operand(1), updates = op.operand(2);
  if (op.attrs.has(attr::reduction) || updates.type() != op.result().type() || indices.dim(-1) != indices.rank() - 1)
    return {};
  const Op* columns = indices.defined_by(ops::concat);
  const bool by_column =
      columns && columns->attrs[attr::axis] == indices.rank() - 1 && std::ssize(columns->operands()) == indices.dim(-1);
  for (int64_t axis = 0; axis < indices.dim(-1); ++axis)
    if (!counts_along(by_column ? columns->operand(axis) : slice(indices, -1, axis, 1), axis)) return {};
  return updates;
}

}  // namespace

Rules indexing_rules() {
  return {
      {"gather-as-slice", ops::gather, gather_as_slice},
      {"sink-repeated-indices", ops::gather, sink_repeated_indices},
      {"sink-repeated-indices", ops::gather_nd, sink_repeated_indices},
      {"gather-nd-as-gather", ops::gather_nd, gather_nd_as_gather},
      {"scatter-everywhere", ops::scatter_nd, scatter_everywhere},
  };
}

}  // namespace tessel
