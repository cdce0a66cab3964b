#pragma once

#include "runtime/core/tensor.h"

namespace tessel {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Takes any byte order, axis order and format version that NumPy writes.
Tensor decode_npy(std::string_view bytes);

bool numpy_has(DType dtype);
/// Fails unless NumPy has the tensor's dtype.
std::string encode_npy(const Tensor& tensor);

}  // namespace tessel
