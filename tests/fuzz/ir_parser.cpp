#include "compiler/ir/text.h"
#include "runtime/core/error.h"
#include "tests/fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (text.contains("file")) return -1;  // it could name any file on this machine
  try {
    tessel::Module module = tessel::parse_module(text);
    tessel::fuzz::exercise(module);
  } catch (const tessel::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
