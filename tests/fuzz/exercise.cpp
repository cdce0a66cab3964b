#include "tests/fuzz/exercise.h"

#include <algorithm>
#include <cstring>

#include "backend/assemble.h"
#include "compiler/ir/text.h"
#include "compiler/ir/verifier.h"
#include "compiler/pipeline.h"
#include "runtime/core/error.h"
#include "runtime/program/session.h"

namespace tessel::fuzz {
namespace {

/// Larger tensors, and loops, may take as long as they like.
bool is_small(const TensorType& type) {
  double elements = 1;
  for (int64_t size : type.shape) elements *= static_cast<double>(std::max<int64_t>(size, 1));
  return elements <= 1 << 14;
}

bool is_quick(const Program& program) {
  const Entry& entry = program.entries.front();
  return std::ranges::all_of(entry.values, is_small, &ValueInfo::type) &&
         std::ranges::all_of(program.states, is_small, &State::type) &&
         std::ranges::none_of(entry.code.instructions, [](const Instruction& op) { return op.body.has_value(); });
}

/// For steps that must not fail at all.
template <class Body>
void insist(Body&& body) {
  try {
    body();
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

}  // namespace

void exercise(const std::shared_ptr<const Program>& program) {
  if (!program->machine_code.bytes.empty() || program->entries.empty() || !is_quick(*program)) return;
  const Entry& entry = program->entries.front();
  NamedTensors inputs;
  for (size_t i = 0; i < entry.input_names.size(); ++i) {
    const TensorType& type = entry.values[entry.code.inputs[i]].type;
    const Tensor& zeros = inputs[entry.input_names[i]] = Tensor(type.dtype, type.shape);
    std::memset(zeros.data(), 0, zeros.bytes());
  }
  Session(program, {.threads = 1}).run(inputs);
}

void exercise(Module& module) {
  const std::string text = print_module(module);
  insist([&] { require(print_module(parse_module(text)) == text, "the text does not round-trip:\n{}", text); });
  if (module.entries.empty() || !is_quick(assemble(module).program)) return;
  exercise(assemble_in_memory(module));
  // Building the passes' rules takes longer than all the rest, so only some inputs go on.
  if (module.stage != "import" || text.size() % 8 != 0) return;
  Remarks remarks;
  for (std::string_view pass : {"simplify", "fuse"}) {
    find_pass(pass).run(module, remarks);
    insist([&] { verify(module); });
  }
  exercise(assemble_in_memory(module));
}

}  // namespace tessel::fuzz
