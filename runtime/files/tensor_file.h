#pragma once

// Tensors in NumPy's `.npy` files and ONNX's `.pb` files.

#include "runtime/files/npy.h"
#include "runtime/files/tensor_proto.h"

namespace tessel {

/// Tells the format from the content. Errors leave the path to the caller.
NamedTensor read_tensor_file(const std::string& path);

}  // namespace tessel
