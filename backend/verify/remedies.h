#pragma once

#include <optional>
#include <vector>

#include "compiler/options.h"

namespace tessel {

/// Other options to compile with, and how a user asks for them.
struct Remedy {
  std::string advice;
  Options options;
};

/// What may help when `stage` departs at `node`, in a module that was read with the stage `start` behind it. Those that
/// cost the program least come first.
std::vector<Remedy> remedies(const Options& options, std::string_view start, std::string_view stage,
                             const std::optional<std::string>& node);

}  // namespace tessel
