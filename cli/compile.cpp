#include <fmt/format.h>
#include <malloc.h>

#include "cli/commands.h"

namespace tessel::cli {

void compile(const CompileArgs& args) {
  // Weights stream through buffers that would otherwise go back to the system, and be faulted in again, each time.
  // These settings are for the whole process, so the library leaves them to its caller.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);

  const auto result = api::compile(parse_model(args.model), args.options, Console(args.verbosity).listener());
  if (args.options.stop_after.empty())
    fmt::print("{}wrote {}\n", result.summary, result.output);
  else
    fmt::print("{}", result.ir);
}

}  // namespace tessel::cli
