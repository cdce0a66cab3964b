#include <algorithm>

#include "api/errors.h"
#include "cli/commands.h"

namespace tessel::cli {
namespace {

/// A model may have dozens of outputs, so a stage on the way shows just the one that is nearest to its limit.
void print_stage(const api::StageReport& report) {
  const auto nearest = std::ranges::max_element(report.measurements, {}, &api::Measurement::share_of_limit);
  for (const api::Measurement& one : report.measurements)
    if (report.is_last || &one == &*nearest) fmt::print("{:<9} {}: {}\n", report.stage, one.subject, one.measure);
  std::fflush(stdout);
}

}  // namespace

void verify(const VerifyArgs& args) {
  const api::Model model = parse_model(args.model);
  api::VerifyOptions options = args.options;
  options.inputs = parse_inputs(args.inputs);
  options.prompts = parse_prompts(args.prompts);

  Console console;
  const api::VerifyResult result = api::verify(model, options, console.listener(), [&](const api::StageReport& report) {
    console.clear_progress();
    print_stage(report);
  });
  if (result.failure) throw api::FileError(model.path, result.failure->message);
}

}  // namespace tessel::cli
