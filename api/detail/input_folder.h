#pragma once

#include "api/listener.h"
#include "runtime/program/session.h"

namespace tessel::api {

struct InputFile {
  std::string path;  // empty for a tensor that was given in memory
  Tensor tensor;
};
/// By the name of the input.
using InputFiles = std::map<std::string, InputFile>;

/// Matches each tensor file in the folder with one of the entry's inputs, and refuses any that has none.
InputFiles read_input_folder(const std::string& folder, const Entry& entry, const Listener& listener);

}  // namespace tessel::api
