#pragma once

// Small formulas that several families of converters share, on top of compiler/ops/build.h.

#include <cmath>

#include "compiler/ops/build.h"

namespace tessel::frontend {

/// The most times that a loop, a scan or a recurrence is unrolled, and the most parts that a tensor is cut into.
inline constexpr int64_t kMaxUnroll = 65536;
/// Fails beyond that limit.
int64_t unrolled(int64_t count);

/// A binary op whose second operand is a number: `apply("less", x, 0)`.
Value apply(OpType name, Value x, double number);
Value clamp(Value x, double low, double high);
/// Clamps to the values that an integer dtype has.
Value clamp_to_range(Value x, DType dtype);
/// `x + y`, or `x` if `y` is absent.
Value plus(Value x, Value y);
/// As f32, or as f64 if f32 cannot hold it: for formulas whose steps would lose too much in a narrow float.
Value widened(Value x);
/// A cast. Without `saturate`, what lies beyond the range of an 8-bit float becomes infinity or NaN.
Value converted(Value x, DType dtype, bool saturate);

Value filled(Value like, const Shape& shape, double value);
/// A constant with the dtype of `like`.
Value table(Value like, const Shape& shape, const std::vector<double>& values);
/// `0, 1, ...` along one axis of `like`, in a shape that broadcasts to it.
Value positions(Value like, int64_t axis);

void require_rank(Value x, int64_t rank);
/// The product of the sizes of the axes from `first` up to `last`, or to the end.
int64_t extent(Value x, int64_t first, int64_t last = kMaxRank);
/// `x` with its axes from `first` up to `last` replaced by `sizes`, of which one may be -1.
Value regroup(Value x, int64_t first, int64_t last, Shape sizes);
/// `x` in a shape of which one size may be -1.
Value fit(Value x, Shape shape);
Value unsqueeze(Value x, int64_t axis);
Value squeeze(Value x, int64_t axis);
/// The elements of `vector` along one axis of a tensor of `rank`.
Value along(Value vector, int64_t axis, int64_t rank);
Value move_axis(Value x, int64_t from, int64_t to);
Value reverse(Value x, int64_t axis);
/// One position of an axis, without that axis.
Value pick(Value x, int64_t axis, int64_t index);
Value stack(const Values& parts, int64_t axis);
Values split(Value x, int64_t axis, const Ints& sizes);
/// Each position of an axis `count` times in a row.
Value repeat_each(Value x, int64_t axis, int64_t count);
/// Cuts an axis to `size`, or pads it at the end.
Value resize_axis(Value x, int64_t axis, int64_t size, double value = 0);

Value gather_elements(Value x, Value indices, int64_t axis);
/// `x` with `updates` written, or combined by a binary op, at `indices`, which broadcast to the shape of `updates`.
Value scatter_along(Value x, Value indices, Value updates, int64_t axis, OpType reduction = {});

/// Each byte on the last axis as `8 / bits` codes, low bits first.
Value unpack_bits(Value bytes, int64_t bits);
/// NumPy's matmul, which takes vectors too.
Value product(Value a, Value b);

}  // namespace tessel::frontend
