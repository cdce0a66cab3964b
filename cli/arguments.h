#pragma once

// From the text of flags to the library's types. Numbers are decimal, whatever zeros they start with.

#include "api/model.h"

namespace tessel::cli {

std::optional<int64_t> parse_size(std::string_view text);

/// The numbers of a flag's value, such as "2x128" or "[1, 2, 3]".
Ints parse_sizes(std::string_view flag, std::string_view text, char separator);

/// The prompts in the values of `--tokens`. A list of lists, as a tokenizer prints a batch, is one prompt for each.
std::vector<Ints> parse_prompts(std::span<const std::string> values);

struct ModelArgs {
  api::Model model;                                       // but for its maps
  std::vector<std::string> dims, input_shapes, bindings;  // each NAME=VALUE
};
api::Model parse_model(const ModelArgs& args);

struct InputArgs {
  std::string folder, entry;
  std::vector<std::string> files;  // each NAME=FILE
};
api::Inputs parse_inputs(const InputArgs& args);

}  // namespace tessel::cli
