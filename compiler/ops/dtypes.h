#pragma once

#include "runtime/core/dtype.h"

namespace tessel {

/// Whether every value of `narrow` survives a cast to `wide`. It may say no for the 8-bit and smaller types.
inline bool holds_exactly(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (wide > DType::U64 || wide == DType::BFP8 || wide == DType::BFP4) return false;
  if (narrow == DType::Bool) return true;
  if (is_float(narrow) && !is_float(wide)) return false;
  const bool more_bytes = element_bytes(wide) > element_bytes(narrow);
  if (is_float(wide)) return more_bytes && (element_bytes(wide) >= 4 || is_integer(narrow));
  return more_bytes && (is_signed(wide) || !is_signed(narrow));
}

}  // namespace tessel
