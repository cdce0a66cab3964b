#include "api/inspect.h"

#include "api/errors.h"
#include "cli/commands.h"

namespace tessel::cli {

void inspect(const InspectArgs& args) {
  if (api::is_onnx_file(args.path)) {
    if (args.json || args.ops || !args.html.empty())
      throw api::UsageError("--json, --ops and --html describe programs; compile the model first");
    fmt::print("{}", api::inspect_model(args.path));
    return;
  }
  const api::ProgramReport report(args.path);
  fmt::print("{}", args.json ? report.json() : report.summary());
  if (args.ops) fmt::print("{}", report.ops());
  if (args.html.empty()) return;
  report.write_html(args.html);
  fmt::print("wrote {}\n", args.html);
}

}  // namespace tessel::cli
