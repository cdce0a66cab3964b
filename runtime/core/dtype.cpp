#include "runtime/core/dtype.h"

#include <array>

namespace tessel {
namespace {

enum class Kind : uint8_t { Float, Signed, Unsigned };

struct Traits {
  std::string_view name;
  int bytes;
  Kind kind;
};

using enum Kind;
constexpr std::array<Traits, kDTypeCount> kTraits{{
    {"f32", 4, Float},        {"f64", 8, Float},    {"f16", 2, Float},        {"bf16", 2, Float},
    {"bfp8", 2, Float},       {"bfp4", 2, Float},   {"bool", 1, Unsigned},    {"i8", 1, Signed},
    {"i16", 2, Signed},       {"i32", 4, Signed},   {"i64", 8, Signed},       {"u8", 1, Unsigned},
    {"u16", 2, Unsigned},     {"u32", 4, Unsigned}, {"u64", 8, Unsigned},     {"i4", 1, Signed},
    {"u4", 1, Unsigned},      {"i2", 1, Signed},    {"u2", 1, Unsigned},      {"f8e4m3fn", 1, Float},
    {"f8e4m3fnuz", 1, Float}, {"f8e5m2", 1, Float}, {"f8e5m2fnuz", 1, Float}, {"f8e8m0", 1, Float},
    {"f4e2m1", 1, Float},
}};

const Traits& traits(DType dtype) { return kTraits[static_cast<size_t>(dtype)]; }

}  // namespace

std::string_view format_as(DType dtype) { return traits(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kTraits.size(); ++i)
    if (kTraits[i].name == name) return static_cast<DType>(i);
  return std::nullopt;
}

int64_t element_bytes(DType dtype) { return traits(dtype).bytes; }
bool is_float(DType dtype) { return traits(dtype).kind == Float; }
bool is_signed(DType dtype) { return traits(dtype).kind != Unsigned; }

}  // namespace tessel
