#pragma once

// Tells the files of an earlier export, which the next may replace, from the user's own.

#include <string>

namespace tessel {

/// The module's source under a first line with its checksum, by which any edit shows.
std::string with_checksum(std::string_view source);

/// Fails if either file exists and is not as an export left it. The weights are known by the module beside them.
void require_replaceable(const std::string& module, const std::string& weights);

}  // namespace tessel
