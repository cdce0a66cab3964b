// Quantised ops as arithmetic on floats. What they do to weights is constant, so later stages fold it.

#include "frontend/ops/quantization.h"
#include "frontend/ops/converters.h"
#include "frontend/ops/window.h"

namespace tessel::frontend {

Value f32(Value x) { return x ? cast(x, DType::F32) : x; }
Value centred(Value x, Value zero) { return zero ? f32(x) - f32(zero) : f32(x); }

Value spread(Value parameter, Value x, int64_t axis, int64_t block) {
  if (!parameter) return parameter;
  if (parameter.elements() == 1) return reshape(parameter, {});
  if (block > 0) return slice(repeat_each(parameter, axis, block), axis, 0, x.dim(axis));
  return parameter.rank() == 1 ? along(parameter, axis, x.rank()) : parameter;
}

Value quantized(Value x, Value zero, DType dtype, bool saturate) {
  if (is_float(dtype)) return converted(plus(f32(x), f32(zero)), dtype, saturate);
  return cast(clamp_to_range(plus(emit(ops::round, {f32(x)}), f32(zero)), dtype), dtype);
}

namespace {

Value parameter(Node& n, size_t input) {
  return spread(n.optional(input), n.input(), n.integer("axis", 1), n.integer("block_size", 0));
}

Value quantize_linear(Node& n) {
  const DType precision = n.dtype("precision", n.input(1).dtype());
  const DType division = precision == DType::F16 || precision == DType::BF16 ? precision : DType::F32;
  const DType dtype = n.optional(2) ? n.input(2).dtype() : n.dtype("output_dtype", DType::U8);
  return quantized(cast(n.input(), division) / cast(parameter(n, 1), division), parameter(n, 2), dtype,
                   n.flag("saturate", true));
}

Value dequantize_linear(Node& n) {
  const DType dtype = n.dtype("output_dtype", n.input(1).dtype());
  return cast(centred(n.input(), parameter(n, 2)) * f32(parameter(n, 1)), dtype);
}

/// The codes, the scale and the zero point.
Values dynamically_quantized(Value x) {
  const Ints axes = int_range(0, x.rank());
  const Value low = apply(ops::minimum, fit(reduce(ops::reduce_min, x, axes), {}), 0);
  const Value high = apply(ops::maximum, fit(reduce(ops::reduce_max, x, axes), {}), 0);
  const Value scale = where(emit(ops::equal, {high, low}), scalar_like(x, 1), (high - low) / 255);
  const Value zero = quantized(-low / scale, {}, DType::U8);
  return {quantized(x / scale, zero, DType::U8), scale, zero};
}

/// An f32 holds a sum of this many products of two 8-bit differences exactly.
constexpr int64_t kExactTerms = 256;

/// An exact i32 sum over `depth` positions, from f32 `part`s of at most `step` positions each.
Value exact_sum(int64_t depth, int64_t step, const std::function<Value(int64_t start, int64_t size)>& part) {
  Value sum = cast(part(0, std::min(step, depth)), DType::I32);
  for (int64_t i = 1; i < unrolled(ceil_div(depth, step)); ++i) {
    sum = sum + cast(part(i * step, std::min(step, depth - i * step)), DType::I32);
  }
  return sum;
}

Value matmul_integer(Node& n) {
  const Value a = centred(n.input(0), spread(n.optional(2), n.input(0), -2)), b = centred(n.input(1), n.optional(3));
  const int64_t rows = b.rank() == 1 ? 0 : -2;
  require(a.dim(-1) == b.dim(rows), "cannot multiply {} by {}", n.input(0).type(), n.input(1).type());
  return exact_sum(a.dim(-1), kExactTerms, [&](int64_t start, int64_t size) {
    return product(slice(a, -1, start, size), slice(b, rows, start, size));
  });
}

Value conv_integer(Node& n) {
  const Value x = regroup(centred(n.input(0), n.optional(2)), 1, 2, {n.count("group", 1), n.input(1).dim(1)});
  const Value weight = centred(n.input(1), spread(n.optional(3), n.input(1), 0));
  if (extent(weight, 2) > kExactTerms)  // even one channel has too many taps
    return cast(convolve(n, cast(regroup(x, 1, 3, {-1}), DType::F64), cast(weight, DType::F64), {}), DType::I32);
  const int64_t step = kExactTerms / std::max<int64_t>(extent(weight, 2), 1);
  return exact_sum(weight.dim(1), step, [&](int64_t start, int64_t size) {
    return convolve(n, regroup(slice(x, 2, start, size), 1, 3, {-1}), slice(weight, 1, start, size), {});
  });
}

Value scaled_product(Value a, Value a_scale, Value a_zero, Value b, Value b_scale, Value b_zero, Value bias) {
  return plus(cast(product(centred(a, a_zero), centred(b, b_zero)) * (f32(a_scale) * f32(b_scale)), b_scale.dtype()),
              bias);
}

Value dynamic_quantize_matmul(Node& n) {
  const Values a = dynamically_quantized(n.input());
  return scaled_product(a[0], a[1], a[2], n.input(1), n.input(2), n.optional(3), n.optional(4));
}

Value matmul_integer_to_float(Node& n) {
  return scaled_product(n.input(0), n.input(2), n.optional(4), n.input(1), n.input(3), n.optional(5), n.optional(6));
}

/// Codes that share a scale and a zero point with their neighbours on `axis`, as floats of the scales' dtype.
Value block_dequantized(Value codes, Value scales, Value zeros, int64_t axis, int64_t block) {
  const Value blocks =
      regroup(resize_axis(codes, axis, scales.dim(axis) * block), axis, axis + 1, {scales.dim(axis), block});
  if (zeros.rank() > 0) zeros = unsqueeze(resize_axis(zeros, axis, scales.dim(axis)), axis + 1);
  const Value values = (cast(blocks, scales.dtype()) - cast(zeros, scales.dtype())) * unsqueeze(scales, axis + 1);
  return slice(regroup(values, axis, axis + 2, {-1}), axis, 0, codes.dim(axis));
}

Value matmul_n_bits(Node& n) {
  require(!n.optional(4) && !n.flag("weight_prepacked"), "g_idx and weight_prepacked are not supported");
  const int64_t rows = n.count("N"), bits = n.count("bits", 4);
  const Value codes = unpack_bits(fit(n.input(1), {rows, -1}), bits), scales = fit(n.input(2), {rows, -1});
  Value zeros = n.optional(3) ? fit(n.input(3), {rows, -1}) : scalar_like(scales, 1 << (bits - 1));
  if (!is_float(zeros.dtype())) zeros = unpack_bits(zeros, bits);
  const Value weight = slice(block_dequantized(codes, scales, zeros, 1, n.count("block_size")), 1, 0, n.count("K"));
  return plus(product(n.input(), swap_axes(weight, 0, 1)), n.optional(5));
}

Value gather_block_quantized(Node& n) {
  const bool packed = n.input().dtype() == DType::U8;
  const int64_t bits = n.count("bits", 4);
  const auto codes = [&](Value x) { return packed ? unpack_bits(x, bits) : x; };
  const Value data = codes(n.input()), scales = n.input(2);
  const Value zeros = n.optional(3) ? codes(n.input(3)) : scalar_like(scales, packed ? 1 << (bits - 1) : 0);
  const int64_t axis = normalize_axis(n.integer("quantize_axis", 1), data.rank());
  return gather(block_dequantized(data, scales, zeros, axis, n.count("block_size", 128)), n.input(1),
                n.integer("gather_axis", 0));
}

}  // namespace

Converters quantization_converters() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", [](Node& n) { return dynamically_quantized(n.input()); }},
      {"MatMulInteger", matmul_integer},
      {"QuantizeLinear", quantize_linear},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
      {"com.microsoft.GatherBlockQuantized", gather_block_quantized},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft.MatMulNBits", matmul_n_bits},
      {"com.microsoft.QuantizeLinear", quantize_linear},
  };
}

}  // namespace tessel::frontend
