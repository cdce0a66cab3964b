// Ops that combine or order the elements along axes.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "runtime/core/convert.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/formula.h"
#include "runtime/kernels/rows.h"
#include "runtime/kernels/strided.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

Types infer_reduce(const OpCall& call, OperandTypes operands) {
  TensorType type = *operands[0];
  const Ints& axes = call.attrs[attr::axes];
  int64_t previous = -1;
  for (int64_t axis : axes) {
    if (axis <= previous || axis >= type.rank()) fail("{} are not ascending axes of {}", to_string(axes), *operands[0]);
    type.shape[axis] = 1;
    previous = axis;
  }
  return {type};
}

/// Reduces axes `first` to `last` by folding one half onto the other until one slice is left. That vectorises whatever
/// the shape, and rounding errors grow only with the logarithm of the length.
Tensor fold(const Tensor& x, int64_t first, int64_t last, Loop combine) {
  Shape shape = x.shape();
  std::fill(shape.begin() + first, shape.begin() + last + 1, 1);
  const Tensor result(x.dtype(), shape);
  const int64_t outer = AroundAxis(shape, first).outer, inner = AroundAxis(shape, last).inner;
  const int64_t size = x.elements() / result.elements(), slice = inner * element_bytes(x.dtype());

  parallel_for(outer, size * inner, [&](int64_t begin, int64_t end) {
    const Tensor folded(x.dtype(), {ceil_div(size, 2), inner});
    for (int64_t i = begin; i < end; ++i) {
      const std::byte* slices = x.data() + i * size * slice;
      for (int64_t left = size; left > 1; left -= left / 2, slices = folded.data()) {
        const int64_t half = left / 2;
        combine(slices, slices + (left - half) * slice, nullptr, folded.data(), half * inner);
        if (left % 2 == 1) std::memmove(folded.data() + half * slice, slices + half * slice, slice);
      }
      std::memcpy(result.data() + i * slice, slices, slice);
    }
  });
  return result;
}

/// What reducing no elements gives: `identity`, which an integer dtype limits to its range.
Tensor empty_reduction(double identity, DType dtype) {
  if (is_float(dtype) || !std::isinf(identity)) return Tensor::scalar(wide_dtype(dtype), identity);
  const auto highest = static_cast<int64_t>(~uint64_t{0} >> (64 - 8 * element_bytes(dtype) + is_signed(dtype)));
  const int64_t lowest = is_signed(dtype) ? ~highest : 0;
  return Tensor::from_ints(dtype, {}, {identity > 0 ? &highest : &lowest, 1});
}

OpSemantics reduce_op(OpType name, OpType combine, double identity, bool mean = false) {
  const auto run = [=](const OpCall& call, TensorSpan operands, TensorSpan results) {
    const Tensor &x = operands[0], &result = results[0];
    if (x.elements() == 0) return broadcast(empty_reduction(identity, x.dtype()), result);
    const DType wide = wide_dtype(x.dtype());
    const Ints& axes = call.attrs[attr::axes];
    Tensor reduced = x.to(wide);
    for (size_t first = 0, last = 0; first < axes.size(); first = ++last) {
      while (last + 1 < axes.size() && axes[last + 1] == axes[last] + 1) ++last;
      reduced = fold(reduced, axes[first], axes[last], formula(combine).loop(wide));
    }
    if (!mean) return convert(reduced, result);
    const int64_t count = x.elements() / result.elements();
    formula(ops::div).apply(wide, std::array{reduced, Tensor::scalar(wide, count)}, result);
  };
  return {.op = name, .infer = infer_reduce, .run = run, .padding = &padding::kOverwrites};
}

struct Line {
  int64_t input, result;  // the offsets of its first element
  int64_t stride, size;
};

/// Visits the lines of `x` along `axis`, with the matching lines of `result`.
void for_each_line(const Tensor& x, int64_t axis, const Tensor& result, const std::function<void(Line)>& body) {
  const AroundAxis around(x.shape(), axis);
  const int64_t result_size = result.dim(axis);
  parallel_for(around.outer * around.inner, around.size, [&](int64_t first, int64_t last) {
    for (int64_t line = first; line < last; ++line) {
      const int64_t outer = line / around.inner * around.inner, inner = line % around.inner;
      body({outer * around.size + inner, outer * result_size + inner, around.inner, around.size});
    }
  });
}

Types infer_arg(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const int64_t axis = axis_of(call, x);
  call.attrs[attr::last];
  require(x.shape[axis] > 0, "axis {} of {} has no element to choose", axis, x);
  return {resized({DType::I64, x.shape}, axis, 1)};
}

/// NaN wins, as in NumPy.
template <bool kLargest>
void run_arg(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const bool last = call.attrs[attr::last];
  visit_wide(operands[0].dtype(), [&]<class T>() {
    const auto beats = [](T a, T b) { return (kLargest ? a > b : a < b) || (std::isnan(a) && !std::isnan(b)); };
    for_each_line(operands[0], call.attrs[attr::axis], results[0], [&](Line line) {
      const T* x = operands[0].data<T>() + line.input;
      int64_t best = 0;
      for (int64_t i = 1; i < line.size; ++i) {
        const T value = x[i * line.stride], leader = x[best * line.stride];
        if (last ? !beats(leader, value) : beats(value, leader)) best = i;
      }
      results[0].data<int64_t>()[line.result] = best;
    });
  });
}

Types infer_topk(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const int64_t axis = axis_of(call, x), k = size_attribute(call, attr::k);
  call.attrs[attr::largest];
  require(k <= x.shape[axis], "cannot take {} elements from axis {} of {}", k, axis, x);
  return {resized(x, axis, k), resized({DType::I64, x.shape}, axis, k)};
}

/// NaN counts as the largest value.
void run_topk(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const bool largest = call.attrs[attr::largest] != 0;
  const int64_t k = call.attrs[attr::k];
  visit_wide(operands[0].dtype(), [&]<class T>() {
    const auto above = [](T a, T b) { return a > b || (std::isnan(a) && !std::isnan(b)); };
    for_each_line(operands[0], call.attrs[attr::axis], results[0], [&](Line line) {
      const T* x = operands[0].data<T>() + line.input;
      Ints order = int_range(0, line.size);
      std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t i, int64_t j) {
        const T a = x[i * line.stride], b = x[j * line.stride];
        return above(a, b) ? largest : above(b, a) ? !largest : i < j;
      });
      for (int64_t i = 0; i < k; ++i) {
        results[0].data<T>()[line.result + i * line.stride] = x[order[i] * line.stride];
        results[1].data<int64_t>()[line.result + i * line.stride] = order[i];
      }
    });
  });
}

Types infer_cumsum(const OpCall& call, OperandTypes operands) {
  axis_of(call, *operands[0]);
  return {*operands[0]};
}

void run_cumsum(const OpCall& call, TensorSpan operands, TensorSpan results) {
  visit_wide(operands[0].dtype(), [&]<class T>() {
    for_each_line(operands[0], call.attrs[attr::axis], results[0], [&](Line line) {
      T sum = 0;
      for (int64_t i = 0, at = line.input; i < line.size; ++i, at += line.stride)
        results[0].data<T>()[at] = sum += operands[0].data<T>()[at];
    });
  });
}

Types infer_softmax(const OpCall& call, OperandTypes operands) {
  require_float(*operands[0], "the input");
  return infer_cumsum(call, operands);
}

void softmax_rows(const Tensor& x, int64_t size, const Tensor& result) {
  visit_wide_float(x.dtype(), [&]<class T>() {
    const RowKernels<T>& rows = row_kernels<T>();
    parallel_for(x.elements() / size, 4 * size, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const T* scores = x.data<T>() + row * size;
        T* weights = result.data<T>() + row * size;
        rows.scale(weights, 1 / rows.exp_and_sum(scores, rows.max(scores, size), weights, size), weights, size);
      }
    });
  });
}

void run_softmax(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const auto [outer, size, inner] = AroundAxis(operands[0].shape(), call.attrs[attr::axis]);
  if (inner == 1) return softmax_rows(operands[0], size, results[0]);
  const Tensor rows = transposed(operands[0].view({outer, size, inner}), {0, 2, 1});
  softmax_rows(rows, size, rows);
  transpose(rows, {0, 2, 1}, results[0]);
}

}  // namespace

void add_reduction_ops(std::vector<OpSemantics>& all) {
  all.push_back(reduce_op(ops::reduce_sum, ops::add, 0));
  all.push_back(reduce_op(ops::reduce_mean, ops::add, NAN, /*mean=*/true));
  all.push_back(reduce_op(ops::reduce_prod, ops::mul, 1));
  all.push_back(reduce_op(ops::reduce_max, ops::maximum, -INFINITY));
  all.push_back(reduce_op(ops::reduce_min, ops::minimum, INFINITY));
  all.push_back({.op = ops::argmax, .infer = infer_arg, .run = run_arg<true>, .padding = &padding::kUnknown});
  all.push_back({.op = ops::argmin, .infer = infer_arg, .run = run_arg<false>});
  all.push_back({.op = ops::topk, .infer = infer_topk, .run = run_topk});
  all.push_back({.op = ops::cumsum, .infer = infer_cumsum, .run = run_cumsum, .padding = &padding::kUnknown});
  all.push_back({.op = ops::softmax, .infer = infer_softmax, .run = run_softmax, .padding = &padding::kSoftmax});
}

}  // namespace tessel
