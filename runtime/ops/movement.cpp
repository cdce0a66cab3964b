// Ops that move data to places known when the model is compiled.

#include <algorithm>
#include <numeric>

#include "runtime/core/convert.h"
#include "runtime/kernels/strided.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

Types infer_reshape(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const Shape& shape = call.attrs[attr::shape];
  check_shape(shape);
  if (element_count(shape) != x.elements())
    fail("cannot reshape {} to {}: they have {} and {} elements", x, to_string(shape), x.elements(),
         element_count(shape));
  return {{x.dtype, shape}};
}

void run_reshape(const OpCall&, TensorSpan operands, TensorSpan results) { convert(operands[0], results[0]); }

Types infer_bitcast(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const DType dtype = call.attrs[attr::dtype];
  require(element_bytes(dtype) == element_bytes(x.dtype), "cannot read the bits of {} as {}", x, dtype);
  return {{dtype, x.shape}};
}

void run_bitcast(const OpCall&, TensorSpan operands, TensorSpan results) {
  const Tensor& x = operands[0];
  const bool boolean = results[0].dtype() == DType::Bool;  // which must hold 0 or 1
  convert(Tensor(boolean ? DType::U8 : results[0].dtype(), x.shape(), x.data(), nullptr), results[0]);
}

Types infer_broadcast(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const Shape& shape = call.attrs[attr::shape];
  if (!broadcasts_to(x.shape, shape)) fail("cannot broadcast {} to {}", x, to_string(shape));
  return {{x.dtype, shape}};
}

void run_broadcast(const OpCall&, TensorSpan operands, TensorSpan results) { broadcast(operands[0], results[0]); }

Types infer_transpose(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const Ints& perm = call.attrs[attr::perm];
  if (!std::ranges::is_permutation(perm, int_range(0, x.rank())))
    fail("cannot transpose {}: {} is not an order of its axes", x, to_string(perm));
  return {{x.dtype, permuted(x.shape, perm)}};
}

void run_transpose(const OpCall& call, TensorSpan operands, TensorSpan results) {
  transpose(operands[0], call.attrs[attr::perm], results[0]);
}

Types infer_slice(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const int64_t axis = axis_of(call, x), size = size_attribute(call, attr::size);
  const int64_t start = call.attrs[attr::start], step = call.attrs[attr::step];
  const auto inside = [&](__int128_t index) { return index >= 0 && index < x.shape[axis]; };
  require(step != 0, "the step of a slice cannot be 0");
  require(size == 0 || (inside(start) && inside(start + __int128_t{step} * (size - 1))),
          "{} elements from {} in steps of {} do not fit in axis {} of {}", size, start, step, axis, x);
  return {resized(x, axis, size)};
}

void run_slice(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const Tensor& x = operands[0];
  const int64_t axis = call.attrs[attr::axis];
  Ints strides = row_major_strides(x.shape());
  const int64_t first = call.attrs[attr::start] * strides[axis];
  strides[axis] *= call.attrs[attr::step];
  Strided(results[0].shape(), strides).read_all(x.data() + first * element_bytes(x.dtype()), results[0]);
}

/// Whether two shapes can differ on `axis` alone.
bool agree_off_axis(const TensorType& a, const TensorType& b, int64_t axis) {
  return a.rank() == b.rank() && resized(a, axis, b.shape[axis]).shape == b.shape;
}

Types infer_concat(const OpCall& call, OperandTypes operands) {
  const TensorType& first = *operands[0];
  const int64_t axis = axis_of(call, first);
  int64_t size = 0;
  for (const TensorType* part : operands) {
    require_same_kind(first, *part);
    require(agree_off_axis(first, *part, axis), "cannot join {} and {} on axis {}: their other sizes differ", first,
            *part, axis);
    size = std::min(size + part->shape[axis], kMaxElements + 1);
  }
  return {resized(first, axis, size)};
}

void run_concat(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const int64_t axis = call.attrs[attr::axis];
  int64_t start = 0;
  for (const Tensor& part : operands) {
    write_slice(part.to(results[0].dtype()), axis, start, results[0]);
    start += part.dim(axis);
  }
}

Types infer_pad(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const int64_t axis = axis_of(call, x);
  number_attribute(call, attr::value);
  return {resized(x, axis, size_attribute(call, attr::before) + x.shape[axis] + size_attribute(call, attr::after))};
}

void run_pad(const OpCall& call, TensorSpan operands, TensorSpan results) {
  broadcast(number_attribute(call, attr::value), results[0]);
  write_slice(operands[0], call.attrs[attr::axis], call.attrs[attr::before], results[0]);
}

Types infer_iota(const OpCall& call, OperandTypes) { return {{DType::I64, {size_attribute(call, attr::size)}}}; }

void run_iota(const OpCall&, TensorSpan, TensorSpan results) {
  std::iota(results[0].data<int64_t>(), results[0].data<int64_t>() + results[0].elements(), int64_t{0});
}

Types infer_update_slice(const OpCall& call, OperandTypes operands) {
  const TensorType &x = *operands[0], &update = *operands[1], &start = *operands[2];
  const int64_t axis = axis_of(call, x);
  require_same_kind(x, update);
  require(agree_off_axis(x, update, axis) && update.shape[axis] <= x.shape[axis],
          "cannot write {} into {} along axis {}", update, x, axis);
  require(is_integer(start.dtype) && (start.elements() == 1 || (axis > 0 && start.elements() == x.dim(0))),
          "the start must be one integer, or one for each index of the first axis, but is {}", start);
  return {x};
}

/// The result may be the first operand itself, and then only the update is copied.
void run_update_slice(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const Tensor &x = operands[0], &update = operands[1];
  const int64_t axis = call.attrs[attr::axis];
  const Ints starts = operands[2].ints();
  for (const int64_t start : starts)
    require(start >= 0 && start <= x.dim(axis) - update.dim(axis), "{} elements from {} on do not fit in axis {} of {}",
            update.dim(axis), start, axis, x.type());
  convert(x, results[0]);
  const auto part = [&](const Tensor& whole, int64_t index) {
    Shape shape = whole.shape();
    shape[0] /= std::ssize(starts);
    return whole.view(shape, index * element_count(shape));
  };
  const Tensor values = update.to(x.dtype());
  for (int64_t i = 0; i < std::ssize(starts); ++i) write_slice(part(values, i), axis, starts[i], part(results[0], i));
}

Types infer_split_heads(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  require_rank(x, 3, "the input");
  const int64_t heads = size_attribute(call, attr::heads, 1), kv_heads = size_attribute(call, attr::kv_heads, 1);
  const int64_t total = heads + 2 * kv_heads;
  require(x.dim(2) % total == 0, "the last axis of {} does not divide into {} heads", x, total);
  const TensorType q{x.dtype, {x.dim(0), heads, x.dim(1), x.dim(2) / total}};
  return {q, resized(q, 1, kv_heads), resized(q, 1, kv_heads)};
}

void run_split_heads(const OpCall&, TensorSpan operands, TensorSpan results) {
  const Tensor& x = operands[0];
  const int64_t head_size = results[0].dim(3);
  const std::byte* source = x.data();
  for (const Tensor& result : results) {
    Strided(result.shape(), {x.dim(1) * x.dim(2), head_size, x.dim(2), 1}).read_all(source, result);
    source += result.dim(1) * head_size * element_bytes(x.dtype());
  }
}

Types infer_concat_heads(const OpCall&, OperandTypes operands) {
  const TensorType& x = *operands[0];
  require_rank(x, 4, "the input");
  return {{x.dtype, {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)}}};
}

void run_concat_heads(const OpCall&, TensorSpan operands, TensorSpan results) {
  transpose(operands[0], {0, 2, 1, 3}, results[0]);
}

}  // namespace

void add_movement_ops(std::vector<OpSemantics>& all) {
  all.push_back({.op = ops::reshape, .infer = infer_reshape, .run = run_reshape, .padding = &padding::kReshape});
  all.push_back({.op = ops::bitcast, .infer = infer_bitcast, .run = run_bitcast});
  all.push_back(
      {.op = ops::broadcast, .infer = infer_broadcast, .run = run_broadcast, .padding = &padding::kCopiedOrZero});
  all.push_back(
      {.op = ops::transpose, .infer = infer_transpose, .run = run_transpose, .padding = &padding::kTranspose});
  all.push_back({.op = ops::slice, .infer = infer_slice, .run = run_slice, .padding = &padding::kSlice});
  all.push_back({.op = ops::concat, .infer = infer_concat, .run = run_concat, .padding = &padding::kCopiedOrZero});
  all.push_back({.op = ops::pad, .infer = infer_pad, .run = run_pad, .padding = &padding::kFills});
  all.push_back({.op = ops::iota, .infer = infer_iota, .run = run_iota});
  all.push_back({.op = ops::update_slice, .infer = infer_update_slice, .run = run_update_slice});
  all.push_back(
      {.op = ops::split_heads, .infer = infer_split_heads, .run = run_split_heads, .padding = &padding::kCopied});
  all.push_back(
      {.op = ops::concat_heads, .infer = infer_concat_heads, .run = run_concat_heads, .padding = &padding::kCopied});
}

}  // namespace tessel
