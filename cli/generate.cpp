#include <fmt/ranges.h>

#include <algorithm>

#include "backend/output_file.h"
#include "cli/files.h"
#include "cli/numbers.h"
#include "cli/progress.h"
#include "runtime/files/npy.h"
#include "runtime/program/generation.h"

namespace tessel::cli {

void generate(const GenerateArgs& args) {
  std::vector<Ints> next = parse_prompts(args.prompts);
  Ints stop;
  for (const std::string& text : args.stop) stop.append_range(parse_sizes("--stop", text, ','));
  refuse_to_replace(args.program, args.logits);
  const auto program = read_program(args.program);

  std::vector<Ints> texts(next.size());
  Tensors logits;
  std::vector<double> times;
  // One text is streamed. Those of a batch would mingle, so they wait for the end.
  const auto finish = [&] {
    for (const Ints& text : texts)
      if (!text.empty()) fmt::print("{}\n", fmt::join(texts.size() > 1 ? text : Ints(), " "));
    std::fflush(stdout);
    if (!logits.empty()) write_file(args.logits, encode_npy(evaluate({ops::concat, {{"axis", 0}}}, logits)[0]));
  };
  try {
    in_file(args.program, [&] {
      Generation generation(program, {args.threads});
      for (int64_t step = 0; step < args.max_new && !std::ranges::all_of(next, &Ints::empty); ++step) {
        const Stopwatch stopwatch;
        const Tensor& scores = generation.feed(next);
        const Ints tokens = most_likely(scores);
        times.push_back(stopwatch.milliseconds());
        if (!args.logits.empty())
          logits.push_back(Tensor::from_reals(DType::F32, padded_to_rank(scores.shape(), 3), scores.reals()));
        for (size_t row = 0; row < next.size(); ++row) {
          if (next[row].empty()) continue;
          texts[row].push_back(tokens[row]);
          next[row] = std::ranges::contains(stop, tokens[row]) ? Ints() : Ints{tokens[row]};
        }
        if (texts.size() > 1) continue;
        fmt::print("{}{}", step == 0 ? "" : " ", tokens[0]);
        std::fflush(stdout);
      }
    });
  } catch (...) {
    finish();
    throw;
  }
  finish();

  if (args.timing && times.size() > 1)
    fmt::print(stderr, "prompt {:.3f} ms, then a median of {:.3f} ms a token\n", times[0],
               median_of(std::span(times).subspan(1)));
}

}  // namespace tessel::cli
