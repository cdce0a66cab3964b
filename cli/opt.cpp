#include "api/opt.h"

#include <fmt/format.h>

#include "cli/commands.h"

namespace tessel::cli {

void opt(const OptArgs& args) {
  const api::Model model = parse_model(args.model);
  Console console(args.verbosity);
  const api::OptResult result = api::opt(model, args.passes, console.listener());
  for (const std::string& line : result.listing) console.print(model.path, "remark", line);
  fmt::print("{}", result.ir);
}

}  // namespace tessel::cli
