// Arithmetic, logic and casts.

#include <algorithm>

#include "frontend/ops/converters.h"
#include "runtime/core/convert.h"
#include "runtime/kernels/formula.h"

namespace tessel::frontend {
namespace {

/// Before opset 7 the second operand broadcasts from `axis` on, rather than from the end.
Value second_operand(Node& n) {
  const Value b = n.input(1);
  if (!n.has("axis") || !n.flag("broadcast")) return b;
  const int64_t rank = n.input().rank();
  return regroup(b, b.rank(), b.rank(), Shape(std::max<int64_t>(rank - n.axis(rank) - b.rank(), 0), 1));
}

Converter from_table(const Formula& row) {
  return {row.onnx, [&row](Node& n) {
            return emit(row.op, row.operands == 2 ? Values{n.input(), second_operand(n)} : Values{n.input()});
          }};
}

Value fold(Node& n, OpType op) {
  Value result = n.input();
  for (size_t index = 1; index < n.items().size(); ++index) result = emit(op, {result, n.input(index)});
  return result;
}

/// A formula of several steps, computed in f32 or better and rounded once.
Converter widely(std::string_view onnx, Value (*formula)(Value)) {
  return {onnx, [formula](Node& n) { return cast(formula(widened(n.input())), n.input().dtype()); }};
}

Value power(Node& n) {
  const Value x = n.input(), exponent = second_operand(n);
  DType common = x.dtype();
  if (is_integer(common) && exponent.dtype() != common) {
    // The exponent may not fit in the base's dtype, and an f64 does not hold every 64-bit result.
    const auto counts = [](double number) { return number >= 0 && number < 64 && number == std::trunc(number); };
    const bool whole = !is_float(exponent.dtype()) ||
                       (n.is_constant(exponent) && std::ranges::all_of(n.constant(exponent).reals(), counts));
    common = whole ? wide_dtype(common) : DType::F64;
  }
  return cast(emit(ops::pow, {cast(x, common), cast(exponent, common)}), x.dtype());
}

// These two divide out the rounding error of `1 + x` and of `exp(x)`, which would swamp a small result.
Value log1p(Value x) {
  const Value sum = x + 1;
  const Value exact = where(emit(ops::isinf, {x}), emit(ops::log, {sum}), emit(ops::log, {sum}) * (x / (sum - 1)));
  return where(apply(ops::equal, sum, 1), x, exact);
}

Value expm1(Value x) {
  const Value power = emit(ops::exp, {x});
  const Value small = where(apply(ops::equal, power, 1), x, (power - 1) * (x / emit(ops::log, {power})));
  return where(apply(ops::less, emit(ops::abs, {x}), 1), small, power - 1);
}

Value clip(Node& n) {
  Value x = n.input();
  if (const Value low = n.has("min") ? scalar_like(x, n.real("min")) : n.optional(1)) x = maximum(x, fit(low, {}));
  if (const Value high = n.has("max") ? scalar_like(x, n.real("max")) : n.optional(2)) x = minimum(x, fit(high, {}));
  return x;
}

Value is_inf(Node& n) {
  const Value x = widened(n.input());
  const bool positive = n.flag("detect_positive", true), negative = n.flag("detect_negative", true);
  if (positive && negative) return emit(ops::isinf, {x});
  return apply(ops::equal, x, positive ? INFINITY : negative ? -INFINITY : NAN);
}

/// A cast to f8e8m0 rounds up. For the other modes, the power of two is cut from the bits of an f32 first.
Value convert(Node& n, DType dtype) {
  Value x = n.input();
  if (const std::string mode = n.choice("round_mode", {"up", "down", "nearest"});
      dtype == DType::F8E8M0 && mode != "up") {
    x = cast(x, DType::F32);
    const Value bits = emit(ops::bitcast, {x}, {{attr::dtype, DType::U32}}) + (mode == "nearest" ? 1 << 22 : 0);
    x = where(emit(ops::isnan, {x}), x,
              emit(ops::bitcast, {apply(ops::bit_and, bits, 0xff << 23)}, {{attr::dtype, DType::F32}}));
  }
  if (is_float(x.dtype()) && is_integer(dtype) && packed_bits(dtype) < 8) {
    // Out of range, the result is undefined. ONNX's reference gives zero.
    x = where(emit(ops::equal, {clamp_to_range(widened(x), dtype), x}), x, scalar_like(x, 0));
  }
  return converted(x, dtype, n.flag("saturate", true));
}

Values dropout(Node& n) {
  const bool training = n.optional(2) && n.constant_integer(2) != 0 && (!n.optional(1) || n.constant_real(1) != 0);
  require(!training, "training mode drops values at random; export the model in evaluation mode");
  if (!n.wants(1)) return {n.input()};
  return {n.input(),
          broadcast(n.builder().scalar(n.opset() < 10 ? n.input().dtype() : DType::Bool, 1), n.input().shape())};
}

}  // namespace

Converters elementwise_converters() {
  Converters rows{
      {"Max", [](Node& n) { return fold(n, ops::maximum); }},
      {"Min", [](Node& n) { return fold(n, ops::minimum); }},
      {"Sum", [](Node& n) { return fold(n, ops::add); }},
      {"Mean", [](Node& n) { return fold(n, ops::add) / static_cast<double>(n.items().size()); }},
      {"Mod", [](Node& n) { return fold(n, n.flag("fmod") ? ops::fmod : ops::mod); }},
      {"BitShift",
       [](Node& n) {
         return fold(n, n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? ops::shift_left : ops::shift_right);
       }},
      {"com.microsoft.BiasAdd", [](Node& n) { return fold(n, ops::add); }},
      {"Pow", power},
      {"Where", [](Node& n) { return where(n.input(0), n.input(1), n.input(2)); }},
      {"Clip", clip},
      {"IsInf", is_inf},
      widely("Erfc", [](Value x) { return 1 - emit(ops::erf, {x}); }),  // not standard, but tf2onnx writes it
      widely("Expm1", expm1),
      widely("Log1p", log1p),

      {"Cast", [](Node& n) { return convert(n, n.dtype("to")); }},
      {"CastLike", [](Node& n) { return convert(n, n.input(1).dtype()); }},
      {"BitCast", [](Node& n) { return emit(ops::bitcast, {n.input()}, {{attr::dtype, n.dtype("to")}}); }},
      {"Dropout", dropout},
  };
  for (const Formula& row : all_formulas())
    if (!row.onnx.empty()) rows.push_back(from_table(row));
  return rows;
}

}  // namespace tessel::frontend
