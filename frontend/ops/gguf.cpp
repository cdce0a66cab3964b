// DequantizePacked: GGUF's block formats, apart from those that need a codebook or base 3.

#include <algorithm>

#include "compiler/ir/text.h"
#include "frontend/ops/converters.h"
#include "frontend/ops/quantization.h"

namespace tessel::frontend {
namespace {

Value as(DType dtype, Value bits) { return emit(ops::bitcast, {bits}, {{attr::dtype, dtype}}); }

/// A tensor's bytes, one block to a row. Every field comes as `[blocks, values]`.
struct Blocks {
  Value rows;

  Value bytes(int64_t at, int64_t count) const { return slice(rows, 1, at, count); }
  Value signed_bytes(int64_t at, int64_t count) const { return f32(as(DType::I8, bytes(at, count))); }
  Value word(int64_t at, DType dtype) const {
    const Value shifts = cast(iota(rows, element_bytes(dtype)) * 8, dtype);
    return reduce(ops::reduce_sum, emit(ops::shift_left, {cast(bytes(at, shifts.elements()), dtype), shifts}), {1});
  }
  Value half(int64_t at) const { return f32(as(DType::F16, word(at, DType::U16))); }
  /// The codes in `count` bytes. Each run of `run` bytes gives the low bits of all its bytes, then the next bits.
  Value codes(int64_t at, int64_t count, int64_t bits, int64_t run) const {
    const Value planes = unpack_bits(regroup(bytes(at, count), 1, 2, {count / run, run, 1}), bits);
    return f32(regroup(swap_axes(planes, 2, 3), 1, 4, {-1}));
  }
};

/// Applies one of `factors` to each equal share of a block's `values`.
Value by_share(OpType op, Value values, Value factors) {
  return regroup(emit(op, {regroup(values, 1, 2, {factors.dim(1), -1}), unsqueeze(factors, 2)}), 1, 3, {-1});
}

Value looked_up(Value codes, const std::vector<double>& levels) {
  return gather(table(codes, {std::ssize(levels)}, levels), cast(codes, DType::I32), 0);
}

Value uneven_levels(Value codes) {
  return looked_up(codes, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}

Value five_bits(const Blocks& b, int64_t at) { return b.codes(at + 4, 16, 4, 16) + b.codes(at, 4, 1, 1) * 16; }

/// Q4_K and Q5_K have eight scales and eight minima of six bits, in twelve bytes.
Value with_six_bit_scales(const Blocks& b, Value codes) {
  const auto factors = [&](int64_t which) {
    const Value own = b.bytes(4 + 4 * which, 4), shared = slice(b.codes(12, 4, 4, 4), 1, 4 * which, 4);
    return concat({f32(apply(ops::bit_and, own, 63)), shared + f32(apply(ops::shift_right, own, 6)) * 16}, 1) *
           b.half(2 * which);
  };
  return by_share(ops::sub, by_share(ops::mul, codes, factors(0)), factors(1));
}

Value q2_k(const Blocks& b) {
  const Values factors = split(b.codes(0, 16, 4, 16), 1, {16, 16});
  return by_share(ops::sub, by_share(ops::mul, b.codes(16, 64, 2, 32), factors[0] * b.half(80)),
                  factors[1] * b.half(82));
}

Value q3_k(const Blocks& b) {
  const Value scales = b.codes(96, 8, 4, 8) + b.codes(104, 4, 2, 4) * 16 - 32;
  return by_share(ops::mul, b.codes(32, 64, 2, 32) + b.codes(0, 32, 1, 32) * 4 - 4, scales * b.half(108));
}

Value q6_k(const Blocks& b) {
  const Value codes = b.codes(0, 128, 4, 64) + b.codes(128, 64, 2, 32) * 16 - 32;
  return by_share(ops::mul, codes, b.signed_bytes(192, 16) * b.half(208));
}

Value iq4_xs(const Blocks& b) {
  const Value scales = b.codes(4, 4, 4, 1) + b.codes(2, 2, 2, 1) * 16 - 32;
  return by_share(ops::mul, uneven_levels(b.codes(8, 128, 4, 16)), scales * b.half(0));
}

/// Twice the values of f4e2m1, so the scales that go with them are halved.
Value doubled_f4(Value codes) { return looked_up(codes, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}); }

Value mxfp4(const Blocks& b) {
  std::vector<double> powers;
  for (int exponent = -128; exponent < 128; ++exponent) powers.push_back(std::ldexp(1, exponent));
  return doubled_f4(b.codes(1, 16, 4, 16)) * looked_up(f32(b.bytes(0, 1)), powers);
}

struct Format {
  std::string_view name;
  int64_t elements, bytes;
  Value (*decode)(const Blocks&);
};

using B = const Blocks&;
constexpr Format kFormats[] = {
    {"gguf:q1_0", 128, 18, [](B b) { return (b.codes(2, 16, 1, 1) * 2 - 1) * b.half(0); }},
    {"gguf:q2_0", 64, 18, [](B b) { return (b.codes(2, 16, 2, 1) - 1) * b.half(0); }},
    {"gguf:q4_0", 32, 18, [](B b) { return (b.codes(2, 16, 4, 16) - 8) * b.half(0); }},
    {"gguf:q4_1", 32, 20, [](B b) { return b.codes(4, 16, 4, 16) * b.half(0) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](B b) { return (five_bits(b, 2) - 16) * b.half(0); }},
    {"gguf:q5_1", 32, 24, [](B b) { return five_bits(b, 4) * b.half(0) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](B b) { return b.signed_bytes(2, 32) * b.half(0); }},
    {"gguf:q8_1", 32, 36, [](B b) { return b.signed_bytes(4, 32) * b.half(0); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](B b) { return with_six_bit_scales(b, b.codes(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](B b) { return with_six_bit_scales(b, b.codes(48, 128, 4, 32) + b.codes(16, 32, 1, 32) * 16); }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](B b) { return b.signed_bytes(4, 256) * as(DType::F32, b.word(0, DType::U32)); }},
    {"gguf:iq4_nl", 32, 18, [](B b) { return uneven_levels(b.codes(2, 16, 4, 16)) * b.half(0); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq2_0", 256, 66, [](B b) { return (b.codes(0, 64, 2, 32) - 1) * b.half(64); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
};

Value dequantize_packed(Node& n) {
  const Format* format = std::ranges::find(kFormats, n.text("format"), &Format::name);
  if (format == std::end(kFormats)) fail("the format {} is not supported", quote(n.text("format")));
  const Shape shape = n.ints("shape");
  check_shape(shape);
  const int64_t blocks = element_count(shape) / format->elements;
  if (n.input().dtype() != DType::U8 || n.input().elements() != blocks * format->bytes) {
    fail("{} does not hold {} in that format", n.input().type(), to_string(shape));
  }
  const Value values = format->decode({reshape(n.input(), {blocks, format->bytes})});
  return cast(reshape(values, shape), n.dtype("output_dtype", DType::F32));
}

}  // namespace

Converters gguf_converters() { return {{"DequantizePacked", dequantize_packed}}; }

}  // namespace tessel::frontend
