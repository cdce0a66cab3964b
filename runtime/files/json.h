#pragma once

#include <string_view>

namespace tessel {

/// Fails, with the line, unless the text is JSON in which no object has a key twice.
void check_json(std::string_view text);

}  // namespace tessel
