#pragma once

#include <map>

#include "compiler/ir/ir.h"

namespace tessel {

namespace frontend {
struct Model;
}

/// What fixes a model's shapes, keyed by the model's own names.
struct ImportOptions {
  std::map<std::string, int64_t> dims;        // --dim
  std::map<std::string, Shape> input_shapes;  // --input-shape
  std::map<std::string, Tensor> bindings;     // --bind
  std::string entry = "main";
};

/// Reads an ONNX file into a module with an entry for each of `entries`, which share their weights. Errors name the
/// node but leave the path to the caller.
Module import_onnx(const std::string& path, std::span<const ImportOptions> entries);

/// Adds one entry to `module`.
void import_entry(const frontend::Model& model, const ImportOptions& options, Module& module);

}  // namespace tessel
