#include "compiler/ops/build.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace tessel {

Value emit(std::string_view name, Values operands, Attributes attrs) {
  require(!operands.empty() && operands.front(), "{} lacks its first operand", name);
  Builder& builder = Builder::of(operands.front());
  return builder.op(name, std::move(operands), std::move(attrs));
}

Value scalar_like(Value like, double value) { return Builder::of(like).scalar(like.dtype(), value); }

Value index_list(Value near, const Ints& values) {
  return Builder::of(near).constant(Tensor::from_ints(DType::I64, {std::ssize(values)}, values));
}

Value iota(Value near, int64_t size) { return Builder::of(near).op("iota", {}, {{"size", size}}); }

Value operator+(Value a, Value b) { return emit("add", {a, b}); }
Value operator-(Value a, Value b) { return emit("sub", {a, b}); }
Value operator*(Value a, Value b) { return emit("mul", {a, b}); }
Value operator/(Value a, Value b) { return emit("div", {a, b}); }
Value operator-(Value x) { return emit("neg", {x}); }
Value maximum(Value a, Value b) { return emit("maximum", {a, b}); }
Value minimum(Value a, Value b) { return emit("minimum", {a, b}); }
Value where(Value condition, Value if_true, Value if_false) { return emit("where", {condition, if_true, if_false}); }

Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : emit("cast", {x}, {{"dtype", dtype}}); }

Value reshape(Value x, const Shape& shape) { return x.shape() == shape ? x : emit("reshape", {x}, {{"shape", shape}}); }

Value transpose(Value x, const Ints& permutation) {
  Ints axes = permutation;
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  return axes == int_range(0, x.rank()) ? x : emit("transpose", {x}, {{"perm", axes}});
}

Value swap_axes(Value x, int64_t a, int64_t b) {
  Ints permutation = int_range(0, x.rank());
  std::swap(permutation[normalize_axis(a, x.rank())], permutation[normalize_axis(b, x.rank())]);
  return transpose(x, permutation);
}

Value broadcast(Value x, const Shape& shape) {
  return x.shape() == shape ? x : emit("broadcast", {x}, {{"shape", shape}});
}

Value slice(Value x, int64_t axis, int64_t start, int64_t size, int64_t step) {
  if (start == 0 && size == x.dim(axis) && (step == 1 || size <= 1)) return x;
  Attributes attrs{{"axis", normalize_axis(axis, x.rank())}, {"start", start}, {"size", size}};
  if (step != 1 && size > 1) attrs.set({"step", step});
  return emit("slice", {x}, std::move(attrs));
}

Value concat(const Values& parts, int64_t axis) {
  require(!parts.empty() && parts.front(), "there is nothing to concatenate");
  axis = normalize_axis(axis, parts.front().rank());
  return parts.size() == 1 ? parts.front() : emit("concat", parts, {{"axis", axis}});
}

Value pad(Value x, int64_t axis, int64_t before, int64_t after, double value) {
  if (before == 0 && after == 0) return x;
  return emit("pad", {x},
              {{"axis", normalize_axis(axis, x.rank())}, {"before", before}, {"after", after}, {"value", value}});
}

Value gather(Value x, Value indices, int64_t axis) {
  return emit("gather", {x, indices}, {{"axis", normalize_axis(axis, x.rank())}});
}

Value reduce(std::string_view kind, Value x, Ints axes) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  std::erase_if(axes, [&](int64_t axis) { return x.dim(axis) == 1; });
  return axes.empty() ? x : emit(fmt::format("reduce_{}", kind), {x}, {{"axes", axes}});
}

Value softmax(Value x, int64_t axis) { return emit("softmax", {x}, {{"axis", normalize_axis(axis, x.rank())}}); }

Value matmul(Value a, Value b) { return emit("matmul", {a, b}); }

}  // namespace tessel
