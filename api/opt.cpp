#include "api/opt.h"

#include <algorithm>

#include "api/detail/files.h"
#include "api/detail/module.h"
#include "compiler/ir/text.h"
#include "runtime/core/threads.h"

namespace tessel::api {

OptResult opt(const Model& model, const std::vector<std::string>& passes, const Listener& listener) {
  const ThreadCount threads(0);
  std::vector<const Pass*> found;
  for (const std::string& name : passes) found.push_back(in_options([&] { return &find_pass(name); }));

  Module module = read_module(model, listener);
  Remarks remarks;
  for (const Pass* pass : found) in_file(model.path, [&] { run_pass(*pass, module, remarks); });
  if (std::ranges::contains(passes, "legal-layouts") || std::ranges::contains(passes, "estimate"))
    return {print_module(module), remarks};
  for (const std::string& remark : remarks) listener.on_remark(model.path, remark);
  return {print_module(module)};
}

}  // namespace tessel::api
