#pragma once

#include "runtime/core/tensor.h"

namespace tessel {

/// How many neighbours along the last axis share the exponent of a block float.
inline constexpr int64_t kBlockFloatGroup = 16;
inline bool is_block_float(DType dtype) { return dtype == DType::BFP8 || dtype == DType::BFP4; }

/// Converts one row of `count` values. Floats round to nearest even and truncate to integers; integers wrap around.
/// `saturate` clamps to the range of an 8-bit float, as in ONNX's Cast.
void convert(DType from, const void* source, DType to, void* target, int64_t count, bool saturate = true);

/// Converts a whole tensor into one of as many elements, on several threads if it is large.
void convert(const Tensor& source, const Tensor& target, bool saturate = true);

/// Where to compute, in `dtype`, what is then converted to `result`: a new tensor, or `result` if it has that dtype.
inline Tensor stand_in(const Tensor& result, DType dtype) {
  return dtype == result.dtype() ? result : Tensor(dtype, result.shape());
}

/// The dtype in which arithmetic on `dtype` is done: f32, f64, i64 or u64.
inline DType wide_dtype(DType dtype) {
  if (dtype == DType::F64 || dtype == DType::U64) return dtype;
  return is_float(dtype) ? DType::F32 : DType::I64;
}

/// Calls the template `body<T>` with the C++ type of a wide dtype.
template <class Body>
void visit_wide(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::F32: return body.template operator()<float>();
    case DType::F64: return body.template operator()<double>();
    case DType::U64: return body.template operator()<uint64_t>();
    default: return body.template operator()<int64_t>();
  }
}

/// The same for f32 and f64 alone.
template <class Body>
void visit_wide_float(DType dtype, Body&& body) {
  return dtype == DType::F64 ? body.template operator()<double>() : body.template operator()<float>();
}

}  // namespace tessel
