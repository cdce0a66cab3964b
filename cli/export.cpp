#include "api/export.h"

#include "cli/commands.h"

namespace tessel::cli {

void export_program(const ExportArgs& args) { api::export_program(args.program, args.ttnn); }

}  // namespace tessel::cli
