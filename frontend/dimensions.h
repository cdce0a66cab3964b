#pragma once

// Exporters name some dimensions by a formula of others, such as "past + seq" or "floor(height/2) + 1".

#include "frontend/onnx/model.h"

namespace tessel::frontend {

/// The names in a formula; none if `text` is not one.
std::vector<std::string> names_in_formula(std::string_view text);

/// The size that a name or a formula stands for, if `sizes` settles it.
std::optional<int64_t> evaluate_dimension(std::string_view text, const ByName<int64_t>& sizes);

}  // namespace tessel::frontend
