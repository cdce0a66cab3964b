#pragma once

// The functions by which ONNX defines some of its ops in terms of others. The first call loads all of ONNX's schemas,
// which takes longer than compiling a small model, so common ops have converters instead.

#include "frontend/onnx/model.h"

namespace tessel::frontend {

bool has_standard_function(const NodeDef& node, int64_t opset);

/// The body for a node whose attributes hold no references. `input_types` is null where an input is absent.
FunctionDef standard_function(const NodeDef& node, int64_t opset, OperandTypes input_types);

}  // namespace tessel::frontend
