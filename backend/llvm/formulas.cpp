#include "backend/llvm/formulas.h"

#include <cmath>
#include <numbers>

#include "compiler/cpu/tile_ops.h"
#include "runtime/core/error.h"
#include "runtime/kernels/formula.h"

namespace tessel::codegen {
namespace {

using enum formula_table::Trait;

/// `max` and `min` pass on a NaN from either side.
Num or_nan(Num condition, Num y) { return y.value && y.is_float() ? condition | (y != y) : condition; }
Num max(Num x, Num y) { return select(or_nan(y > x, y), y, x); }
Num min(Num x, Num y) { return select(or_nan(y < x, y), y, x); }
Num abs(Num x) { return intrinsic("llvm.fabs", {x}); }
Num floor(Num x) { return intrinsic("llvm.floor", {x}); }
Num ceil(Num x) { return intrinsic("llvm.ceil", {x}); }
Num rint(Num x) { return intrinsic("llvm.rint", {x}); }
Num sqrt(Num x) { return intrinsic("llvm.sqrt", {x}); }
Num divide(Num x, Num y) { return x / y; }
Num shift_left(Num x, Num y) { return x << y; }
Num shift_right(Num x, Num y) { return x >> y; }
Num operator~(Num x) { return x ^ -1; }

Num bits_of(Num x) { return convert(LLVMBitCast, x, integer_type(32)); }
Num float_of(Num bits) { return convert(LLVMBitCast, bits, float_type()); }

/// The highest power's coefficient comes first.
Num polynomial(Num x, std::initializer_list<double> coefficients) {
  Num sum = *coefficients.begin();
  for (const double coefficient : std::span(coefficients).subspan(1)) sum = fma(sum, x, coefficient);
  return sum;
}

/// Adding this to a small float rounds it to an integer, and leaves that in the low bits as a biased exponent.
constexpr double kRounder = 0x1.8p23 + 127;

/// A minimax fit of 2^x from -1/2 to 1/2, within 1e-7. Its terms are paired, for a short chain of dependent steps.
Num exp2_near_zero(Num x) {
  const Num square = x * x, high = fma(x, 0.00132647234, 0.00967151833), middle = fma(x, 0.055507338, 0.24022242);
  return fma(fma(high, square, middle), square, fma(x, 0.693146978, 1));
}

/// For `x` up to 127. It gives zero in place of subnormals.
Num exp2(Num x) {
  x = max(x, -127);
  const Num rounded = x + kRounder;
  return exp2_near_zero(x - (rounded - kRounder)) * float_of(bits_of(rounded) << 23);
}

Num exp(Num x) {
  constexpr float kLog2E = std::numbers::log2e;
  x = min(max(x, -104), 89);
  const Num whole = fma(x, kLog2E, kRounder) - kRounder;
  const Num rest = fma(x, std::numbers::log2e - kLog2E, fma(x, kLog2E, -whole));
  // Two factors reach the subnormals and infinity, which one exponent cannot.
  const Num half = fma(whole, 0.5, kRounder), other = whole - (half - kRounder) + kRounder;
  return exp2_near_zero(rest) * float_of(bits_of(half) << 23) * float_of(bits_of(other) << 23);
}

/// An odd function that rounds to 1 from `limit` on, as a minimax ratio of polynomials in `x * x`, within 3e-7.
Num saturating(Num x, double limit, std::initializer_list<double> above, std::initializer_list<double> below) {
  const Num square = x * x, ratio = x * polynomial(square, above) / polynomial(square, below);
  return select(square >= limit * limit, intrinsic("llvm.copysign", {Num(1).like(x), x}), ratio);
}

Num erf(Num x) {
  return saturating(x, 3.9, {2.066467e-06, 0.000285063343, 0.00373839104, 0.0526682212, 0.189667855, 1.12837915},
                    {3.82700159e-05, 0.00115738734, 0.0149143667, 0.113819386, 0.501421541, 1});
}

Num tanh(Num x) {
  const Num fit = saturating(x, 9, {1.33546445e-08, 2.06090687e-05, 0.00349558723, 0.133810249, 1},
                             {7.77655098e-07, 0.00032856334, 0.0258769787, 0.467143404, 1});
  return min(max(fit, -1), 1);
}

using Generate = Num (*)(Num, Num, Num);

template <unsigned kTraits, class Body>
constexpr Generate generator_of(Body) {
  if constexpr ((kTraits & kLibrary) == 0) return [](Num x, Num y, Num z) -> Num { return Body{}(x, y, z); };
  return nullptr;
}

constexpr Generate kGenerators[] = {
#define ROW(name, onnx, ttnn, operands, traits, ...) \
  generator_of<traits>([](auto x, [[maybe_unused]] auto y, [[maybe_unused]] auto z) { return __VA_ARGS__; }),
#include "runtime/ops/elementwise_table.h"
#undef ROW
};

Num cast(Num x, DType to) {
  if (x.element_type() == register_type(to)) return x;
  if (to == DType::Bool) return x != 0;
  if (x.is_float()) return convert(LLVMFPToSI, x, register_type(to));
  if (x.element_type() == integer_type(1)) return select(x, constant(register_type(to), 1), 0);
  if (is_float(to)) return convert(LLVMSIToFP, x, float_type());
  return convert(register_type(to) == integer_type(64) ? LLVMSExt : LLVMTrunc, x, register_type(to));
}

}  // namespace

Num apply_elementwise(const OpCall& op, Nums operands, DType result) {
  Num value = operands[0];
  if (op.is(ops::exp2)) {
    value = exp2(value);
  } else if (!op.is(ops::cast)) {
    const Generate generate = kGenerators[&formula(op.def) - all_formulas().data()];
    require(generate != nullptr && !op.attrs.has(attr::scalar), "{} cannot be part of a kernel", op.name());
    operands.resize(3);
    value = generate(operands[0], operands[1], operands[2]);
  }
  value = cast(value, result);
  return is_float(result) ? from_memory(to_memory(value, result), result) : value;
}

LLVMTypeRef register_type(DType dtype) {
  if (is_float(dtype)) return float_type();
  return integer_type(dtype == DType::Bool ? 1 : element_bytes(dtype) < 4 ? 32 : 64);
}

LLVMTypeRef memory_type(DType dtype) {
  if (dtype == DType::F16) return LLVMHalfTypeInContext(LLVMGetTypeContext(float_type()));
  require(dtype == DType::F32 || dtype == DType::BF16 || !is_float(dtype), "a kernel cannot hold {}", dtype);
  return dtype == DType::F32 ? float_type() : integer_type(8 * element_bytes(dtype));
}

Num from_memory(Num stored, DType dtype) {
  if (dtype == DType::Bool) return stored != 0;
  if (dtype == DType::BF16) return float_of(convert(LLVMZExt, stored, integer_type(32)) << 16);
  return convert(is_float(dtype) ? LLVMFPExt : is_signed(dtype) ? LLVMSExt : LLVMZExt, stored, register_type(dtype));
}

Num to_memory(Num x, DType dtype) {
  if (dtype != DType::BF16)
    return convert(is_float(dtype) ? LLVMFPTrunc : dtype == DType::Bool ? LLVMZExt : LLVMTrunc, x, memory_type(dtype));
  const Num bits = bits_of(x), nearest_even = bits + 0x7fff + ((bits >> 16) & 1);
  return convert(LLVMTrunc, select(x != x, bits | 0x400000, nearest_even) >> 16, memory_type(dtype));
}

}  // namespace tessel::codegen
