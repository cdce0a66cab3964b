#pragma once

#include <filesystem>
#include <map>
#include <variant>

#include "runtime/core/tensor.h"

namespace tessel::api {

/// A tensor, or the `.npy` or `.pb` file that holds it.
using TensorSource = std::variant<Tensor, std::filesystem::path>;

/// The inputs of one call.
struct Inputs {
  std::string folder;                           // of files that are named after their inputs, or input_N
  std::map<std::string, TensorSource> tensors;  // these take the place of the folder's
  std::string entry;                            // empty: the first one that takes the inputs
};

}  // namespace tessel::api
