#include "backend/ttnn/export.h"

#include "cli/files.h"

namespace tessel::cli {

void export_program(const ExportArgs& args) {
  const auto program = read_program(args.program);
  in_file(args.program, [&] { export_ttnn(*program, args.ttnn); });
}

}  // namespace tessel::cli
