// Gathers and scatters. Each way of indexing yields a list of equal slices of `x`, to be read or written in order.

#include <cstring>
#include <numeric>

#include "runtime/core/convert.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/formula.h"
#include "runtime/kernels/strided.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

struct Slices {
  Ints starts;
  int64_t length = 1;
};

int64_t checked_index(int64_t index, const Tensor& x, int64_t axis) {
  const int64_t size = x.shape()[axis];
  require(index >= -size && index < size, "index {} is out of range for axis {} of {}", index, axis, x.type());
  return index < 0 ? index + size : index;
}

// Indices that pick whole slices along one axis.

Shape picked_along_axis(const OpCall& call, const TensorType& x, const TensorType& indices) {
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis_of(call, x)), indices.shape.begin(), indices.shape.end());
  return shape;
}

Slices slices_along_axis(const OpCall& call, const Tensor& x, const Tensor& indices) {
  const int64_t axis = call.attrs[attr::axis];
  const AroundAxis around(x.shape(), axis);
  Ints picks = indices.ints();
  // Picks that all come in runs of consecutive ones, as when whole heads are chosen, make longer slices.
  int64_t run = std::ssize(picks);
  for (int64_t i = 0; i < std::ssize(picks); ++i) {
    picks[i] = checked_index(picks[i], x, axis);
    if (i > 0 && picks[i] != picks[i - 1] + 1) run = std::gcd(run, i);
  }
  Slices slices{.length = around.inner * run};
  for (int64_t outer = 0; outer < around.outer; ++outer)
    for (size_t i = 0; i < picks.size(); i += run)
      slices.starts.push_back((outer * around.size + picks[i]) * around.inner);
  return slices;
}

// Indices that replace one coordinate of their own position.

Shape picked_elements(const OpCall& call, const TensorType& x, const TensorType& indices) {
  const int64_t axis = axis_of(call, x);
  require_rank(indices, x.rank(), "the indices");
  for (int64_t other = 0; other < x.rank(); ++other)
    require(other == axis || indices.shape[other] <= x.shape[other], "the indices {} are larger than {} on axis {}",
            indices, x, other);
  return indices.shape;
}

Slices element_slices(const OpCall& call, const Tensor& x, const Tensor& indices) {
  const int64_t axis = call.attrs[attr::axis];
  const Ints strides = row_major_strides(x.shape());
  Slices slices{indices.ints()};
  Ints position(x.rank());
  for (int64_t& start : slices.starts) {
    start = checked_index(start, x, axis) * strides[axis];
    for (int64_t other = 0; other < x.rank(); ++other)
      if (other != axis) start += position[other] * strides[other];
    for (int64_t other = x.rank() - 1; other >= 0 && ++position[other] == indices.shape()[other]; --other)
      position[other] = 0;
  }
  return slices;
}

// Indices whose last axis holds coordinates.

Shape picked_by_coordinates(const OpCall& call, const TensorType& x, const TensorType& indices) {
  const int64_t batch = call.attrs[attr::batch_dims];
  require(batch >= 0 && batch < indices.rank() && indices.dim(-1) <= x.rank() - batch &&
              std::equal(x.shape.begin(), x.shape.begin() + batch, indices.shape.begin()),
          "{} cannot hold coordinates in {} after {} batch axes", indices, x, batch);
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), x.shape.begin() + batch + indices.dim(-1), x.shape.end());
  return shape;
}

Slices coordinate_slices(const OpCall& call, const Tensor& x, const Tensor& indices) {
  const int64_t batch = call.attrs[attr::batch_dims], depth = indices.dim(-1);
  const std::span leading = std::span(indices.shape()).first(indices.rank() - 1);
  const int64_t per_batch = element_count(leading.subspan(batch));
  const Ints coordinates = indices.ints();
  Slices slices{Ints(element_count(leading)), element_count(std::span(x.shape()).subspan(batch + depth))};
  for (int64_t i = 0; i < std::ssize(slices.starts); ++i) {
    int64_t slice = i / per_batch;
    for (int64_t k = 0; k < depth; ++k)
      slice = slice * x.shape()[batch + k] + checked_index(coordinates[i * depth + k], x, batch + k);
    slices.starts[i] = slice * slices.length;
  }
  return slices;
}

struct Indexing {
  Shape (*picked_shape)(const OpCall&, const TensorType& x, const TensorType& indices);
  Slices (*slices)(const OpCall&, const Tensor& x, const Tensor& indices);
};

void gather(const Tensor& x, const Slices& slices, const Tensor& result) {
  const int64_t bytes = element_bytes(x.dtype());
  parallel_for(std::ssize(slices.starts), slices.length, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      std::memcpy(result.data() + i * slices.length * bytes, x.data() + slices.starts[i] * bytes,
                  slices.length * bytes);
  });
}

/// In order and on one thread, since slices may repeat.
void scatter(const Tensor& x, const Slices& slices, const Tensor& updates, OpType reduction, const Tensor& result) {
  const DType dtype = !reduction ? x.dtype() : wide_dtype(x.dtype());
  const Loop reduce = !reduction ? nullptr : formula(reduction).loop(dtype);
  const Tensor target = stand_in(result, dtype);
  const Tensor source = updates.to(dtype);
  const int64_t bytes = element_bytes(dtype);
  convert(x, target);
  const std::byte* update = source.data();
  for (int64_t start : slices.starts) {
    std::byte* slice = target.data() + start * bytes;
    if (reduce)
      reduce(slice, update, nullptr, slice, slices.length);
    else
      std::memcpy(slice, update, slices.length * bytes);
    update += slices.length * bytes;
  }
  convert(target, result);
}

void check_reduction(OpType reduction, const TensorType& x) {
  if (!reduction) return;
  const Formula& reduce = formula(reduction);
  require(reduce.operands == 2 && reduce.takes(x.dtype) && reduce.loop(wide_dtype(x.dtype)),
          "'{}' cannot combine the updates of {}", reduction, x);
}

OpSemantics gather_op(OpType name, Indexing indexing) {
  const auto infer = [=](const OpCall& call, OperandTypes operands) -> Types {
    require_integer(*operands[1], "the indices");
    return {{operands[0]->dtype, indexing.picked_shape(call, *operands[0], *operands[1])}};
  };
  const auto run = [=](const OpCall& call, TensorSpan operands, TensorSpan results) {
    gather(operands[0], indexing.slices(call, operands[0], operands[1]), results[0]);
  };
  return {.op = name, .infer = infer, .run = run, .padding = &padding::kOverwrites};
}

OpSemantics scatter_op(OpType name, Indexing indexing) {
  const auto infer = [=](const OpCall& call, OperandTypes operands) -> Types {
    const TensorType &x = *operands[0], &indices = *operands[1], &updates = *operands[2];
    require_integer(indices, "the indices");
    require_same_kind(x, updates);
    check_reduction(call.attrs[attr::reduction], x);
    if (const Shape picked = indexing.picked_shape(call, x, indices); picked != updates.shape)
      fail("the indices pick {} elements of {}, but the updates are {}", to_string(picked), x, updates);
    return {x};
  };
  const auto run = [=](const OpCall& call, TensorSpan operands, TensorSpan results) {
    scatter(operands[0], indexing.slices(call, operands[0], operands[1]), operands[2], call.attrs[attr::reduction],
            results[0]);
  };
  return {.op = name, .infer = infer, .run = run};
}

Types infer_checked_index(const OpCall& /*call*/, OperandTypes operands) {
  const TensorType &indices = *operands[0], &sizes = *operands[1];
  require_integer(indices, "the indices");
  require_integer(sizes, "the sizes");
  require(sizes.elements() == 1 || (indices.rank() > 0 && sizes.shape == Shape{indices.dim(-1)}),
          "the sizes {} must be one number, or one for each column of {}", sizes, indices);
  return {{DType::I64, indices.shape}};
}

void run_checked_index(const OpCall& /*call*/, TensorSpan operands, TensorSpan results) {
  const Ints indices = operands[0].ints(), sizes = operands[1].ints();
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices[i], size = sizes[i % sizes.size()];
    require(size > 0 && index >= -size && index < size, "the index {} is out of range for {} entries", index, size);
    results[0].data<int64_t>()[i] = index < 0 ? index + size : index;
  }
}

}  // namespace

void add_indexing_ops(std::vector<OpSemantics>& all) {
  all.push_back({ops::checked_index, infer_checked_index, run_checked_index});
  all.push_back(gather_op(ops::gather, {picked_along_axis, slices_along_axis}));
  all.push_back(gather_op(ops::gather_elements, {picked_elements, element_slices}));
  all.push_back(gather_op(ops::gather_nd, {picked_by_coordinates, coordinate_slices}));
  all.push_back(scatter_op(ops::scatter_elements, {picked_elements, element_slices}));
  all.push_back(scatter_op(ops::scatter_nd, {picked_by_coordinates, coordinate_slices}));
}

}  // namespace tessel
