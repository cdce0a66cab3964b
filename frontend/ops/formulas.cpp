#include "frontend/ops/formulas.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/files/tensor_proto.h"

namespace tessel::frontend {

int64_t unrolled(int64_t count) {
  require(count <= kMaxUnroll, "it would be unrolled {} times, and the limit is {}", count, kMaxUnroll);
  return count;
}

Value apply(OpType name, Value x, double number) { return emit(name, {x, scalar_like(x, number)}); }
Value clamp(Value x, double low, double high) { return apply(ops::minimum, apply(ops::maximum, x, low), high); }
Value plus(Value x, Value y) { return y ? x + y : x; }

Value widened(Value x) {
  const bool beyond_f32 = x.dtype() == DType::F64 || (is_integer(x.dtype()) && element_bytes(x.dtype()) >= 4);
  return cast(x, beyond_f32 ? DType::F64 : DType::F32);
}

Value clamp_to_range(Value x, DType dtype) {
  const double values = std::ldexp(1, static_cast<int>(packed_bits(dtype))),
               lowest = is_signed(dtype) ? -values / 2 : 0;
  return clamp(x, lowest, lowest + values - 1);
}

Value converted(Value x, DType dtype, bool saturate) {
  return saturate || x.dtype() == dtype ? cast(x, dtype)
                                        : emit(ops::cast, {x}, {{attr::dtype, dtype}, {attr::saturate, 0}});
}

Value filled(Value like, const Shape& shape, double value) { return broadcast(scalar_like(like, value), shape); }

Value table(Value like, const Shape& shape, const std::vector<double>& values) {
  return Builder::of(like).constant(Tensor::from_reals(like.dtype(), shape, values));
}

Value positions(Value like, int64_t axis) { return along(iota(like, like.dim(axis)), axis, like.rank()); }

void require_rank(Value x, int64_t rank) {
  require(x.rank() == rank, "expected a tensor of rank {}, but found {}", rank, x.type());
}

int64_t extent(Value x, int64_t first, int64_t last) {
  int64_t size = 1;
  for (int64_t axis = first; axis < std::min(last, x.rank()); ++axis) size *= x.dim(axis);
  return size;
}

Value regroup(Value x, int64_t first, int64_t last, Shape sizes) {
  require(0 <= first && first <= last && last <= x.rank(), "{} has too few axes", x.type());
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    check_shape(sizes);
    const int64_t known = element_count(sizes);
    *open = -1;
    if (known == 0 || extent(x, first, last) % known != 0) fail("cannot reshape {} to {}", x.type(), to_string(sizes));
    *open = extent(x, first, last) / known;
  }
  sizes.insert(sizes.begin(), x.shape().begin(), x.shape().begin() + first);
  sizes.insert(sizes.end(), x.shape().begin() + last, x.shape().end());
  return reshape(x, sizes);
}

Value fit(Value x, Shape shape) { return regroup(x, 0, x.rank(), std::move(shape)); }

Value unsqueeze(Value x, int64_t axis) {
  axis = normalize_axis(axis, x.rank() + 1);
  return regroup(x, axis, axis, {1});
}

Value squeeze(Value x, int64_t axis) {
  axis = normalize_axis(axis, x.rank());
  require(x.dim(axis) == 1, "axis {} of {} does not have size 1", axis, x.type());
  return regroup(x, axis, axis + 1, {});
}

Value along(Value vector, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = vector.elements();
  return reshape(vector, shape);
}

Value move_axis(Value x, int64_t from, int64_t to) {
  from = normalize_axis(from, x.rank());
  Ints order = int_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, order);
}

Value reverse(Value x, int64_t axis) { return x.dim(axis) <= 1 ? x : slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }
Value pick(Value x, int64_t axis, int64_t index) { return squeeze(slice(x, axis, index, 1), axis); }

Value stack(const Values& parts, int64_t axis) {
  Values rows;
  for (Value part : parts) rows.push_back(unsqueeze(part, axis));
  return concat(rows, axis);
}

Values split(Value x, int64_t axis, const Ints& sizes) {
  Values parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    if (size < 0 || size > x.dim(axis) - start) break;
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  if (parts.size() != sizes.size() || start != x.dim(axis)) {
    fail("cannot split axis {} of {} into {}", axis, x.type(), to_string(sizes));
  }
  return parts;
}

Value repeat_each(Value x, int64_t axis, int64_t count) {
  if (count == 1) return x;
  axis = normalize_axis(axis, x.rank());
  const Value spread = unsqueeze(x, axis + 1);
  Shape shape = spread.shape();
  shape[axis + 1] = count;
  return regroup(broadcast(spread, shape), axis, axis + 2, {-1});
}

Value resize_axis(Value x, int64_t axis, int64_t size, double value) {
  return size <= x.dim(axis) ? slice(x, axis, 0, size) : pad(x, axis, 0, size - x.dim(axis), value);
}

Value gather_elements(Value x, Value indices, int64_t axis) {
  return emit(ops::gather_elements, {x, indices}, {{attr::axis, axis}});
}

Value scatter_along(Value x, Value indices, Value updates, int64_t axis, OpType reduction) {
  Attributes attrs{{attr::axis, axis}};
  if (reduction) attrs.set({attr::reduction, reduction});
  return emit(ops::scatter_elements, {x, broadcast(indices, updates.shape()), updates}, attrs);
}

Value unpack_bits(Value bytes, int64_t bits) {
  require(bits == 1 || bits == 2 || bits == 4 || bits == 8, "codes of {} bits are not supported", bits);
  if (bits == 8) return bytes;
  const Value shifts = cast(iota(bytes, 8 / bits) * bits, bytes.dtype());
  const Value codes = apply(ops::bit_and, emit(ops::shift_right, {unsqueeze(bytes, -1), shifts}), (1 << bits) - 1);
  return regroup(codes, codes.rank() - 2, codes.rank(), {-1});
}

Value product(Value a, Value b) {
  Value result = matmul(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b);
  if (a.rank() == 1) result = squeeze(result, -2);
  return b.rank() == 1 ? squeeze(result, -1) : result;
}

}  // namespace tessel::frontend
