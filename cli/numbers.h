#pragma once

// The numbers in flags and file names. All are decimal, whatever zeros they start with.

#include <optional>
#include <string_view>

#include "runtime/core/shape.h"

namespace tessel::cli {

std::optional<int64_t> parse_size(std::string_view text);

/// The numbers of a flag's value, such as "2x128" or "[1, 2, 3]".
Ints parse_sizes(std::string_view flag, std::string_view text, char separator);

/// The prompts in the values of `--tokens`. A list of lists, as a tokenizer prints a batch, is one prompt for each.
std::vector<Ints> parse_prompts(std::span<const std::string> values);

}  // namespace tessel::cli
