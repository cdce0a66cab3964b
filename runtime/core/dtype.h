#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tessel {

/// Element types. Program files store these numbers, so new ones go at the end.
/// In host memory a type narrower than a byte takes a byte, and a block float is held as the bf16 that it decodes to.
enum class DType : uint8_t {
  // clang-format off
  F32, F64, F16, BF16, BFP8, BFP4,
  Bool, I8, I16, I32, I64, U8, U16, U32, U64,
  I4, U4, I2, U2, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0, F4E2M1,
  // clang-format on
};
inline constexpr int kDTypeCount = static_cast<int>(DType::F4E2M1) + 1;

/// The name in IR text and reports, such as "bf16".
std::string_view format_as(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

int64_t element_bytes(DType dtype);
bool is_float(DType dtype);
bool is_signed(DType dtype);
inline bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::Bool; }

}  // namespace tessel
