#pragma once

#include <map>

#include "compiler/ir/ir.h"

namespace tessel {

/// What fixes a model's shapes, keyed by the model's own names.
struct ImportOptions {
  std::map<std::string, int64_t> dims;        // --dim
  std::map<std::string, Shape> input_shapes;  // --input-shape
  std::map<std::string, Tensor> bindings;     // --bind
};

/// Reads an ONNX file into a module with one entry, "main". Errors name the node but leave the path to the caller.
Module import_onnx(const std::string& path, const ImportOptions& options);

}  // namespace tessel
