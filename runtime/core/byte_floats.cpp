// The 8-bit and 4-bit floats, as ONNX's Cast defines them.

#include <algorithm>
#include <cmath>

#include "runtime/core/narrow_floats.h"

namespace tessel {
namespace {

struct Format {
  int mantissa_bits;
  int bias;
  int sign;      // the sign's bit
  int largest;   // the code of the largest finite value
  int overflow;  // the code of anything larger, unless saturating
  int nan;

  /// Such a format spends the code of negative zero on NaN.
  bool unsigned_zero() const { return nan == 0x80; }
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::F8E4M3FN: return {3, 7, 0x80, 0x7e, 0x7f, 0x7f};
    case DType::F8E4M3FNUZ: return {3, 8, 0x80, 0x7f, 0x80, 0x80};
    case DType::F8E5M2: return {2, 15, 0x80, 0x7b, 0x7c, 0x7e};
    case DType::F8E5M2FNUZ: return {2, 16, 0x80, 0x7f, 0x80, 0x80};
    default: return {1, 1, 0x8, 0x7, 0x7, 0x8};  // f4e2m1 has no NaN, and takes negative zero for it
  }
}

// f8e8m0 is a bare exponent, and rounds up.
constexpr int kExponentBias = 127;
constexpr int kExponentNan = 0xff;

uint8_t encode_exponent(float value, bool saturate) {
  const double exact = std::log2(std::abs(static_cast<double>(value))) + kExponentBias;
  const double clamped = std::clamp<double>(exact, 0, kExponentNan - 1);
  return std::isnan(value) || (clamped != exact && !saturate) ? kExponentNan : static_cast<int>(std::ceil(clamped));
}

}  // namespace

float decode_byte_float(DType from, uint8_t code) {
  if (from == DType::F8E8M0) return code == kExponentNan ? NAN : std::ldexp(1.0f, code - kExponentBias);
  const Format format = format_of(from);
  if (format.unsigned_zero() && code == format.nan) return NAN;
  const float sign = code & format.sign ? -1 : 1;
  const int magnitude = code & (format.sign - 1);
  if (magnitude > format.largest)
    return magnitude == format.overflow && magnitude != format.nan ? sign * INFINITY : NAN;
  const int exponent = std::max(magnitude >> format.mantissa_bits, 1);
  const int significand = magnitude - ((exponent - 1) << format.mantissa_bits);
  return std::ldexp(sign * significand, exponent - format.bias - format.mantissa_bits);
}

uint8_t encode_byte_float(float value, DType to, bool saturate) {
  if (to == DType::F8E8M0) return encode_exponent(value, saturate);
  const Format format = format_of(to);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan | sign;
  const float magnitude = std::min(std::abs(value), 0x1p20f);  // beyond every format
  const int exponent = std::max(std::ilogb(magnitude), 1 - format.bias);
  const auto significand = static_cast<int>(std::rint(std::ldexp(magnitude, format.mantissa_bits - exponent)));
  const int code = ((exponent + format.bias - 1) << format.mantissa_bits) + significand;
  if (code > format.largest) return (saturate ? format.largest : format.overflow) | sign;
  return code == 0 && format.unsigned_zero() ? 0 : code | sign;
}

}  // namespace tessel
