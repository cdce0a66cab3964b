#include "api/export.h"

#include "api/detail/files.h"
#include "backend/ttnn/export.h"
#include "runtime/core/threads.h"

namespace tessel::api {

void export_program(const std::string& program_file, const std::string& folder) {
  const ThreadCount threads(0);
  const auto program = read_program(program_file);
  in_file(program_file, [&] { export_ttnn(*program, folder); });
}

}  // namespace tessel::api
