#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/core/shape.h"

namespace tessel::api {

struct GenerateOptions {
  int64_t max_new = 32;
  Ints stop;           // tokens that end a text
  std::string logits;  // a `.npy` file for the logits of every step; an error leaves those of the steps before it
  int threads = 0;     // 0: one for each core, within the cgroup's quota
};

struct GenerateResult {
  std::vector<Ints> texts;          // the new tokens of each row
  std::optional<double> prompt_ms;  // up to the first token
  std::optional<double> token_ms;   // the median of the later ones
};

/// Hears each token as soon as it is chosen.
using TokenListener = std::function<void(size_t row, int64_t token)>;

/// Continues each prompt greedily, as a row of one batch.
GenerateResult generate(const std::string& program_file, const std::vector<Ints>& prompts,
                        const GenerateOptions& options = {}, const TokenListener& on_token = {});

}  // namespace tessel::api
