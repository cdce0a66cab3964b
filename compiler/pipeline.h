#pragma once

#include "compiler/ir/ir.h"

namespace tessel {

/// Decisions that passes explain to the user, in the names of the model's own nodes.
using Remarks = std::vector<std::string>;

struct Pass {
  std::string_view name;
  void (*run)(Module&, Remarks&);
  std::string_view purpose;
};

/// The stages after import, in order.
std::span<const Pass> stages();
/// A stage, or one of the passes that only `tessel opt` runs. Fails with the list of names.
const Pass& find_pass(std::string_view name);
/// 0 for "import", then counting up. Fails with the list of names.
int64_t stage_number(std::string_view name);

/// Runs the pass and verifies what it leaves.
void run_pass(const Pass& pass, Module& module, Remarks& remarks);

/// Runs the stages that follow `module.stage`, up to and including `last`, calling `after_each` when one has ended.
void run_stages(Module& module, std::string_view last, Remarks& remarks, const std::function<void()>& after_each);

}  // namespace tessel
