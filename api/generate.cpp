#include "api/generate.h"

#include <algorithm>

#include "api/detail/call.h"
#include "api/detail/files.h"
#include "api/detail/stopwatch.h"
#include "backend/output_file.h"
#include "runtime/core/threads.h"
#include "runtime/files/npy.h"
#include "runtime/program/generation.h"

namespace tessel::api {

GenerateResult generate(const std::string& program_file, const std::vector<Ints>& prompts,
                        const GenerateOptions& options, const TokenListener& on_token) {
  const ThreadCount threads(0);
  check_prompts(prompts);
  refuse_to_replace(program_file, options.logits);
  const auto program = read_program(program_file);

  GenerateResult result{.texts = std::vector<Ints>(prompts.size())};
  Tensors logits;
  std::vector<double> times;
  const auto write_logits = [&] {
    if (!logits.empty()) write_file(options.logits, encode_npy(evaluate({ops::concat, {{"axis", 0}}}, logits)[0]));
  };
  try {
    in_file(program_file, [&] {
      Generation generation(program, {options.threads});
      std::vector<Ints> next = prompts;
      for (int64_t step = 0; step < options.max_new && !std::ranges::all_of(next, &Ints::empty); ++step) {
        const Stopwatch stopwatch;
        const Tensor& scores = generation.feed(next);
        const Ints tokens = most_likely(scores);
        times.push_back(stopwatch.milliseconds());
        if (!options.logits.empty())
          logits.push_back(Tensor::from_reals(DType::F32, padded_to_rank(scores.shape(), 3), scores.reals()));
        for (size_t row = 0; row < next.size(); ++row) {
          if (next[row].empty()) continue;
          result.texts[row].push_back(tokens[row]);
          if (on_token) on_token(row, tokens[row]);
          next[row] = std::ranges::contains(options.stop, tokens[row]) ? Ints() : Ints{tokens[row]};
        }
      }
    });
  } catch (...) {
    write_logits();
    throw;
  }
  write_logits();

  if (!times.empty()) result.prompt_ms = times[0];
  if (times.size() > 1) result.token_ms = median_of(std::span(times).subspan(1));
  return result;
}

}  // namespace tessel::api
