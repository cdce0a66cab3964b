#pragma once

#include "runtime/program/session.h"

namespace tessel::cli {

struct InputFile {
  std::string path;
  Tensor tensor;
};
/// By the name of the input.
using InputFiles = std::map<std::string, InputFile>;

/// Matches each tensor file in the folder of `--inputs` with one of the entry's inputs, and refuses any that has none.
InputFiles read_input_folder(const std::string& folder, const Entry& entry);

}  // namespace tessel::cli
