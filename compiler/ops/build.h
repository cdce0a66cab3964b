#pragma once

// Ops as formulas. Each inserts through the current builder, and returns its operand if it would change nothing.
// Axes may be negative. A number beside a value becomes a scalar of that value's dtype.

#include "compiler/ir/builder.h"

namespace tessel {

/// The first result of any op that has an operand: `emit(ops::tanh, {x})`.
Value emit(OpType type, Values operands, Attributes attrs = {});

Value scalar_like(Value like, double value);
/// An i64 constant list, in the function that holds `near`.
Value index_list(Value near, const Ints& values);
/// `0, 1, ..., size - 1` as i64, in the function that holds `near`.
Value iota(Value near, int64_t size);

Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator-(Value x);
inline Value operator+(Value a, double b) { return b == 0 ? a : a + scalar_like(a, b); }
inline Value operator-(Value a, double b) { return b == 0 ? a : a - scalar_like(a, b); }
inline Value operator*(Value a, double b) { return b == 1 ? a : a * scalar_like(a, b); }
inline Value operator/(Value a, double b) { return b == 1 ? a : a / scalar_like(a, b); }
inline Value operator-(double a, Value b) { return scalar_like(b, a) - b; }
inline Value operator/(double a, Value b) { return scalar_like(b, a) / b; }

Value maximum(Value a, Value b);
Value minimum(Value a, Value b);
Value where(Value condition, Value if_true, Value if_false);
Value cast(Value x, DType dtype);

Value reshape(Value x, const Shape& shape);
/// Axis `i` of the result is axis `permutation[i]` of `x`.
Value transpose(Value x, const Ints& permutation);
Value swap_axes(Value x, int64_t a, int64_t b);
Value broadcast(Value x, const Shape& shape);
/// `size` elements of one axis, from `start` on.
Value slice(Value x, int64_t axis, int64_t start, int64_t size, int64_t step = 1);
Value concat(const Values& parts, int64_t axis);
Value pad(Value x, int64_t axis, int64_t before, int64_t after, double value = 0);
Value gather(Value x, Value indices, int64_t axis);

/// `type` is one of the reductions. The reduced axes stay, with size 1.
Value reduce(OpType type, Value x, Ints axes);
Value softmax(Value x, int64_t axis);
/// Both operands have rank 2 or more, and their batch axes broadcast.
Value matmul(Value a, Value b);

}  // namespace tessel
