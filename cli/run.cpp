#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"

namespace tessel::cli {
namespace {

std::string first_values(const Tensor& tensor) {
  const int64_t count = std::min<int64_t>(tensor.elements(), 6);
  std::string text;
  for (double value : tensor.view({count}).reals()) text += fmt::format(" {:.6g}", value);
  return count < tensor.elements() ? text + " ..." : text;
}

}  // namespace

void run(const RunArgs& args) {
  const auto outputs = api::run(args.program, parse_inputs(args.inputs), args.options, Console().listener());
  for (size_t i = 0; const auto& [name, tensor] : outputs)
    fmt::print("output_{} {:?} {}:{}\n", i++, name, tensor.type(), first_values(tensor));
}

}  // namespace tessel::cli
