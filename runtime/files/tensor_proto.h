#pragma once

// ONNX's TensorProto, read and written straight from the wire format so that the runtime needs no protobuf library.

#include "runtime/core/tensor.h"

namespace tessel {

struct NamedTensor {
  std::string name;  // empty if the file gives none
  Tensor tensor;
};

NamedTensor decode_tensor_proto(std::string_view bytes);
std::string encode_tensor_proto(std::string_view name, const Tensor& tensor);

/// The dtype of a `TensorProto.DataType`; none for strings, complex numbers and unknown types.
std::optional<DType> dtype_from_onnx(int64_t data_type);

int onnx_data_type(DType dtype);
/// The bits that an element takes in a file, where those narrower than a byte share one.
int64_t packed_bits(DType dtype);

/// From `raw_data`, in which elements narrower than a byte share one, lowest bits first.
Tensor unpack_elements(DType dtype, const Shape& shape, std::string_view raw);

}  // namespace tessel
