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

/// What may help when `stage`, which is `lower` or a later one, departs at `node`. Those that cost the program least
/// come first.
std::vector<Remedy> remedies(const Options& options, std::string_view stage, const std::optional<std::string>& node);

}  // namespace tessel
