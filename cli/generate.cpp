#include <fmt/ranges.h>

#include "cli/commands.h"

namespace tessel::cli {
namespace {

/// One text is streamed. Those of a batch would mingle, so they wait for the end.
class TextPrinter {
 public:
  explicit TextPrinter(size_t rows) : texts_(rows) {}

  void add(size_t row, int64_t token) {
    texts_[row].push_back(token);
    if (texts_.size() > 1) return;
    fmt::print("{}{}", texts_[row].size() == 1 ? "" : " ", token);
    std::fflush(stdout);
  }

  void finish() const {
    for (const Ints& text : texts_)
      if (!text.empty()) fmt::print("{}\n", fmt::join(texts_.size() > 1 ? text : Ints(), " "));
    std::fflush(stdout);
  }

 private:
  std::vector<Ints> texts_;
};

}  // namespace

void generate(const GenerateArgs& args) {
  const std::vector<Ints> prompts = parse_prompts(args.prompts);
  api::GenerateOptions options = args.options;
  for (const std::string& text : args.stop) options.stop.append_range(parse_sizes("--stop", text, ','));

  TextPrinter printer(prompts.size());
  api::GenerateResult result;
  try {
    result = api::generate(args.program, prompts, options, [&](size_t row, int64_t token) { printer.add(row, token); });
  } catch (...) {
    printer.finish();
    throw;
  }
  printer.finish();

  if (args.timing && result.token_ms)
    fmt::print(stderr, "prompt {:.3f} ms, then a median of {:.3f} ms a token\n", *result.prompt_ms, *result.token_ms);
}

}  // namespace tessel::cli
