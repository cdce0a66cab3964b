#include "runtime/core/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/core/narrow_floats.h"
#include "runtime/core/parallel.h"

namespace tessel {
namespace {

using enum DType;

constexpr int64_t kChunk = 1024;

bool is_narrow_float(DType dtype) { return is_float(dtype) && dtype != F32 && dtype != F64; }

/// Calls the template `body<T>` with the C++ type that holds `dtype`, which is not a narrow float.
template <class Body>
void visit_native(DType dtype, Body&& body) {
  switch (dtype) {
    case F32: return body.template operator()<float>();
    case F64: return body.template operator()<double>();
    case I16: return body.template operator()<int16_t>();
    case I32: return body.template operator()<int32_t>();
    case I64: return body.template operator()<int64_t>();
    case U16: return body.template operator()<uint16_t>();
    case U32: return body.template operator()<uint32_t>();
    case U64: return body.template operator()<uint64_t>();
    default: return is_signed(dtype) ? body.template operator()<int8_t>() : body.template operator()<uint8_t>();
  }
}

/// A `static_cast` that is defined for every float.
template <class To, class From>
To cast(From value) {
  if constexpr (std::floating_point<From> && std::integral<To>) {
    using Range = std::numeric_limits<std::conditional_t<std::signed_integral<To> && sizeof(To) == 4, To, int64_t>>;
    if (std::same_as<To, uint64_t> && value >= 0x1p63) return value < 0x1p64 ? static_cast<To>(value) : ~To{0};
    if (value >= static_cast<From>(Range::max())) return static_cast<To>(Range::max());
    if (value <= static_cast<From>(Range::min())) return static_cast<To>(Range::min());
    return std::isnan(value) ? 0 : static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

void wrap_to_bits(uint8_t* values, int64_t count, int bits, bool is_signed) {
  const int mask = (1 << bits) - 1;
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) values[i] = ((values[i] & mask) ^ sign) - sign;
}

void convert_native(DType from, const void* source, DType to, void* target, int64_t count) {
  auto* bytes = static_cast<uint8_t*>(target);
  visit_native(from, [&]<class From>() {
    const auto* values = static_cast<const From*>(source);
    if (to == Bool)
      std::transform(values, values + count, bytes, [](From value) { return value != 0; });
    else
      visit_native(to, [&]<class To>() {
        std::transform(values, values + count, static_cast<To*>(target), [](From value) { return cast<To>(value); });
      });
  });
  if (to == I4 || to == U4) wrap_to_bits(bytes, count, 4, to == I4);
  if (to == I2 || to == U2) wrap_to_bits(bytes, count, 2, to == I2);
}

/// Rounds to f32 so that a second rounding, to a narrower float, gives what a single one would.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(nearest);
  if (nearest == value || std::isnan(value) || bits % 2 == 1) return nearest;
  return std::bit_cast<float>(std::abs(nearest) > std::abs(value) ? bits - 1 : bits + 1);
}

/// Converts at most `kChunk` values from or to a narrow float.
void convert_through_f32(DType from, const void* source, DType to, void* target, int64_t count, bool saturate) {
  float floats[kChunk];
  if (is_narrow_float(from)) {
    widen_floats(from, source, floats, count);
  } else {
    double reals[kChunk];
    convert_native(from, source, F64, reals, count);
    std::transform(reals, reals + count, floats, round_to_odd);
  }
  convert(F32, floats, to, target, count, saturate);
}

}  // namespace

void convert(DType from, const void* source, DType to, void* target, int64_t count, bool saturate) {
  if (from == to) {
    std::memcpy(target, source, count * element_bytes(to));
  } else if (!is_narrow_float(from) && !is_narrow_float(to)) {
    convert_native(from, source, to, target, count);
  } else if (from == F32) {
    narrow_floats(static_cast<const float*>(source), to, target, count, saturate);
  } else if (to == F32) {
    widen_floats(from, source, static_cast<float*>(target), count);
  } else {
    for (int64_t first = 0; first < count; first += kChunk)
      convert_through_f32(from, static_cast<const std::byte*>(source) + first * element_bytes(from), to,
                          static_cast<std::byte*>(target) + first * element_bytes(to), std::min(kChunk, count - first),
                          saturate);
  }
}

void convert(const Tensor& source, const Tensor& target, bool saturate) {
  const DType from = source.dtype(), to = target.dtype();
  const int64_t count = target.elements();
  if (count == 0 || (from == to && source.data() == target.data())) return;
  const auto convert_range = [&](int64_t first, int64_t last) {
    convert(from, source.data() + first * element_bytes(from), to, target.data() + first * element_bytes(to),
            last - first, saturate);
  };
  // A group of block floats never crosses the end of a row.
  const bool ragged = is_block_float(to) && target.rank() > 0 && target.dim(-1) % kBlockFloatGroup != 0;
  const int64_t unit = ragged ? target.dim(-1) : kChunk;
  parallel_for(ceil_div(count, unit), unit, [&](int64_t first, int64_t last) {
    if (!ragged) return convert_range(first * unit, std::min(last * unit, count));
    for (int64_t row = first; row < last; ++row) convert_range(row * unit, (row + 1) * unit);
  });
}

}  // namespace tessel
