#include <algorithm>

#include "cli/files.h"
#include "compiler/ir/text.h"

namespace tessel::cli {

void opt(const OptArgs& args) {
  std::vector<const Pass*> passes;
  try {
    for (const std::string& name : args.passes) passes.push_back(&find_pass(name));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }

  Module module = read_module(args.model);
  Remarks remarks;
  for (const Pass* pass : passes) in_file(args.model.path, [&] { run_pass(*pass, module, remarks); });
  const bool lists = std::ranges::count(args.passes, "legal-layouts") + std::ranges::count(args.passes, "estimate") > 0;
  if (args.remarks || lists) print_remarks(args.model.path, remarks);
  fmt::print("{}", print_module(module));
}

}  // namespace tessel::cli
