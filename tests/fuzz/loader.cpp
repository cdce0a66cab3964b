#include "runtime/program/loader.h"

#include "backend/report/report.h"
#include "runtime/core/error.h"
#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const auto program = tessel::load_program(std::as_bytes(std::span(data, size)), nullptr);
    tessel::summarize(*program);
    tessel::report_json(*program);
    tessel::report_html(*program);
    tessel::fuzz::exercise(program);
  } catch (const tessel::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
