#pragma once

#include <string>

namespace tessel::api {

/// Writes `model.py`, which runs the program on a card through TTNN, and its weights.
void export_program(const std::string& program_file, const std::string& folder);

}  // namespace tessel::api
