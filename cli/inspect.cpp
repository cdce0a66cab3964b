#include "backend/output_file.h"
#include "backend/report/report.h"
#include "cli/files.h"
#include "frontend/summary.h"

namespace tessel::cli {

void inspect(const InspectArgs& args) {
  if (has_extension(args.path, ".onnx")) {
    if (args.json || args.ops || !args.html.empty())
      throw UsageError("--json, --ops and --html describe programs; compile the model first");
    fmt::print("{}", in_file(args.path, [&] { return summarize_onnx(args.path); }));
    return;
  }
  const auto program = read_program(args.path);
  fmt::print("{}", args.json ? report_json(*program) : summarize(*program));
  if (args.ops) fmt::print("{}", list_instructions(*program));
  if (args.html.empty()) return;
  refuse_to_replace(args.path, args.html);
  write_file(args.html, report_html(*program));
  fmt::print("wrote {}\n", args.html);
}

}  // namespace tessel::cli
