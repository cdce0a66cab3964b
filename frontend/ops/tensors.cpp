// Ops that make tensors: constants, shapes, ranges and patterns.

#include <algorithm>

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

Value constant(Node& n) {
  Builder& builder = n.builder();
  if (n.has("value_float")) return builder.scalar(DType::F32, n.real("value_float"));
  if (n.has("value_int")) return builder.constant(Tensor::from_ints(DType::I64, {}, Ints{n.integer("value_int")}));
  if (n.has("value_ints")) {
    const Ints values = n.ints("value_ints");
    return builder.constant(Tensor::from_ints(DType::I64, {std::ssize(values)}, values));
  }
  if (n.has("value_floats")) {
    const std::vector<double> values = n.reals("value_floats");
    return builder.constant(Tensor::from_reals(DType::F32, {std::ssize(values)}, values));
  }
  require(n.has("value") || n.has("sparse_value"), "strings are not supported");
  return n.tensor(n.has("value") ? "value" : "sparse_value");
}

Value constant_of_shape(Node& n) {
  const Value fill = n.has("value") ? reshape(n.tensor("value"), {}) : n.builder().scalar(DType::F32, 0);
  return broadcast(fill, n.constant_ints(0));
}

Value shape(Node& n) {
  const Value x = n.input();
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()); };
  const int64_t start = bound(n.integer("start", 0)), end = std::max(start, bound(n.integer("end", x.rank())));
  return index_list(x, Ints(x.shape().begin() + start, x.shape().begin() + end));
}

/// An integer scalar as a run-time part, which is absent for a constant, plus a constant.
struct Offset {
  Value base{};
  __int128_t offset = 0;
};

Offset as_offset(Node& n, Value x) {
  if (n.is_constant(x)) return {{}, n.constant(x).ints().front()};
  for (__int128_t offset = 0;;) {
    const Op* op = x.op();
    if (!op) return {x, offset};
    if (op->is(ops::reshape) || (op->is(ops::cast) && is_integer(op->operand(0).dtype()))) {
      x = op->operand(0);
    } else if (op->is(ops::add) && (n.is_constant(op->operand(0)) || n.is_constant(op->operand(1)))) {
      const bool first = n.is_constant(op->operand(0));
      offset += n.constant(op->operand(first ? 0 : 1)).ints().front();
      x = op->operand(first ? 1 : 0);
    } else {
      return {x, offset};
    }
  }
}

/// The steps from `start` to `limit`, rounded up. An integer start may be known only at run time, as a position is, if
/// the limit is a fixed distance from it.
double count_steps(Node& n, Value start, Value limit) {
  if (is_float(start.dtype()))
    return std::ceil((n.constant(limit).reals().front() - n.constant(start).reals().front()) / n.constant_real(2));
  const Offset first = as_offset(n, start), last = as_offset(n, limit);
  const __int128_t span =
      first.base == last.base ? last.offset - first.offset : n.constant(limit - start).ints().front();
  const int64_t step = n.constant_integer(2);
  const __int128_t count = (span + step - (step > 0 ? 1 : -1)) / step;
  return static_cast<double>(count);
}

Value range(Node& n) {
  const Value start = reshape(n.input(0), {}), limit = reshape(n.input(1), {}), delta = reshape(n.input(2), {});
  const double step = n.constant_real(2);
  require(step != 0, "its step is zero");
  const double size = std::max(count_steps(n, start, limit), 0.0);
  require(size <= kMaxElements, "it would have {} elements", size);

  const auto working = [](Value x) { return is_float(x.dtype()) ? widened(x) : x; };
  Value result = cast(iota(start, static_cast<int64_t>(size)), working(start).dtype());
  if (step != 1) result = result * working(delta);
  if (!n.is_constant(start) || n.constant_real(0) != 0) result = result + working(start);
  return cast(result, start.dtype());
}

/// Compares the column with the row plus `k`, over the last two axes of `x`.
Value against_diagonal(OpType comparison, Value x, Value k) {
  return emit(comparison,
              {reshape(iota(x, x.dim(-1)), {1, x.dim(-1)}), plus(reshape(iota(x, x.dim(-2)), {x.dim(-2), 1}), k)});
}

Value trilu(Node& n) {
  const Value x = n.input(), k = n.optional(1) ? reshape(n.input(1), {}) : Value();
  return where(against_diagonal(n.flag("upper", true) ? ops::greater_equal : ops::less_equal, x, k), x,
               scalar_like(x, 0));
}

Value eye_like(Node& n) {
  const Value x = n.input();
  return cast(against_diagonal(ops::equal, x, index_list(x, {n.integer("k", 0)})), n.dtype("dtype", x.dtype()));
}

Value one_hot(Node& n) {
  const int64_t depth = n.constant_integer(1);
  Value index = cast(n.input(), DType::I64);
  if (n.opset() >= 11) index = where(apply(ops::less, index, 0), index + depth, index);
  const int64_t axis = n.axis(index.rank() + 1, -1);
  const Value hot = emit(ops::equal, {unsqueeze(index, axis), along(iota(index, depth), axis, index.rank() + 1)});
  return where(hot, pick(n.input(2), 0, 1), pick(n.input(2), 0, 0));
}

}  // namespace

Converters tensor_converters() {
  return {
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"OneHot", one_hot},
      {"Range", range},
      {"Shape", shape},
      {"Size", [](Node& n) { return n.builder().scalar(DType::I64, n.input().elements()); }},
      {"Trilu", trilu},
  };
}

}  // namespace tessel::frontend
