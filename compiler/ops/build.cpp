#include "compiler/ops/build.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace tessel {

Value emit(OpType type, Values operands, Attributes attrs) {
  require(!operands.empty() && operands.front(), "{} lacks its first operand", type);
  Builder& builder = Builder::of(operands.front());
  return builder.op(type, std::move(operands), std::move(attrs));
}

Value scalar_like(Value like, double value) { return Builder::of(like).scalar(like.dtype(), value); }

Value index_list(Value near, const Ints& values) {
  return Builder::of(near).constant(Tensor::from_ints(DType::I64, {std::ssize(values)}, values));
}

Value iota(Value near, int64_t size) { return Builder::of(near).op(ops::iota, {}, {{attr::size, size}}); }

Value operator+(Value a, Value b) { return emit(ops::add, {a, b}); }
Value operator-(Value a, Value b) { return emit(ops::sub, {a, b}); }
Value operator*(Value a, Value b) { return emit(ops::mul, {a, b}); }
Value operator/(Value a, Value b) { return emit(ops::div, {a, b}); }
Value operator-(Value x) { return emit(ops::neg, {x}); }
Value maximum(Value a, Value b) { return emit(ops::maximum, {a, b}); }
Value minimum(Value a, Value b) { return emit(ops::minimum, {a, b}); }
Value where(Value condition, Value if_true, Value if_false) { return emit(ops::where, {condition, if_true, if_false}); }

Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : emit(ops::cast, {x}, {{attr::dtype, dtype}}); }

Value reshape(Value x, const Shape& shape) {
  return x.shape() == shape ? x : emit(ops::reshape, {x}, {{attr::shape, shape}});
}

Value transpose(Value x, const Ints& permutation) {
  Ints axes = permutation;
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  return axes == int_range(0, x.rank()) ? x : emit(ops::transpose, {x}, {{attr::perm, axes}});
}

Value swap_axes(Value x, int64_t a, int64_t b) {
  Ints permutation = int_range(0, x.rank());
  std::swap(permutation[normalize_axis(a, x.rank())], permutation[normalize_axis(b, x.rank())]);
  return transpose(x, permutation);
}

Value broadcast(Value x, const Shape& shape) {
  return x.shape() == shape ? x : emit(ops::broadcast, {x}, {{attr::shape, shape}});
}

Value slice(Value x, int64_t axis, int64_t start, int64_t size, int64_t step) {
  if (start == 0 && size == x.dim(axis) && (step == 1 || size <= 1)) return x;
  Attributes attrs{{attr::axis, normalize_axis(axis, x.rank())}, {attr::start, start}, {attr::size, size}};
  if (step != 1 && size > 1) attrs.set({attr::step, step});
  return emit(ops::slice, {x}, std::move(attrs));
}

Value concat(const Values& parts, int64_t axis) {
  require(!parts.empty() && parts.front(), "there is nothing to concatenate");
  axis = normalize_axis(axis, parts.front().rank());
  return parts.size() == 1 ? parts.front() : emit(ops::concat, parts, {{attr::axis, axis}});
}

Value pad(Value x, int64_t axis, int64_t before, int64_t after, double value) {
  if (before == 0 && after == 0) return x;
  return emit(ops::pad, {x},
              {{attr::axis, normalize_axis(axis, x.rank())},
               {attr::before, before},
               {attr::after, after},
               {attr::value, value}});
}

Value gather(Value x, Value indices, int64_t axis) {
  return emit(ops::gather, {x, indices}, {{attr::axis, normalize_axis(axis, x.rank())}});
}

Value reduce(OpType type, Value x, Ints axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  std::erase_if(axes, [&](int64_t axis) { return x.dim(axis) == 1; });
  return axes.empty() ? x : emit(type, {x}, {{attr::axes, axes}});
}

Value softmax(Value x, int64_t axis) { return emit(ops::softmax, {x}, {{attr::axis, normalize_axis(axis, x.rank())}}); }

Value matmul(Value a, Value b) { return emit(ops::matmul, {a, b}); }

}  // namespace tessel
