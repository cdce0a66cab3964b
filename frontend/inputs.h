#pragma once

// From the inputs that a model declares and the user's flags to static shapes.

#include "frontend/importer.h"
#include "frontend/onnx/model.h"

namespace tessel::frontend {

/// The inputs that callers supply. One with an initializer is a weight, and is not among them.
std::vector<Port> model_inputs(const Graph& graph);

/// The flags that must be added to fix every shape, ready for a shell, with 1 for each open size.
std::vector<std::string> missing_flags(const Graph& graph, const ImportOptions& options);

/// The type of each of `model_inputs`. Fails if the flags leave a size open or do not fit the model.
Types input_types(const Graph& graph, const ImportOptions& options);

/// `flag name=value`, quoted for a shell where it has to be.
std::string shell_flag(std::string_view flag, const std::string& name, std::string_view value);

/// "f32[batch,128,?]".
std::string declared_type(const Port& port);

}  // namespace tessel::frontend
