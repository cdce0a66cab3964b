#pragma once

#include <string>
#include <string_view>

namespace tessel::frontend {

/// The serialised model `file` without the contents of its large tensors, so that protobuf never copies them. Each
/// becomes external data with an offset into `file` and no location. Fails, naming the cause, if `file` is no model.
std::string without_large_tensors(std::string_view file);

}  // namespace tessel::frontend
