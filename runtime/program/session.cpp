#include "runtime/program/session.h"

#include "runtime/card/imitation.h"
#include "runtime/core/error.h"
#include "runtime/core/threads.h"
#include "runtime/program/executor.h"

namespace tessel {
namespace {

Tensors inputs_in_order(const Entry& entry, const NamedTensors& inputs) {
  for (const auto& [name, tensor] : inputs) check_input(entry, name, tensor);
  Tensors ordered;
  for (size_t i = 0; i < entry.input_names.size(); ++i) {
    const auto given = inputs.find(entry.input_names[i]);
    require(given != inputs.end(), "no tensor was given for the input {:?}, which is {}", entry.input_names[i],
            entry.values[entry.code.inputs[i]].type);
    ordered.push_back(given->second);
  }
  return ordered;
}

}  // namespace

struct Session::Parts {
  Parts(std::shared_ptr<const Program> loaded, SessionOptions options)
      : program(std::move(loaded)),
        threads(options.threads),
        executor(*program, std::move(options), program->device.empty() ? nullptr : imitate_card(*program)) {}

  std::shared_ptr<const Program> program;
  int threads;
  Executor executor;
};

Session::Session(std::shared_ptr<const Program> program, SessionOptions options)
    : parts_(std::make_unique<Parts>(std::move(program), std::move(options))) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const NamedTensors& inputs, std::string_view entry) {
  const Program& program = *parts_->program;
  const Entry& found = entry.empty() ? entry_for(program, inputs) : find_entry(program, entry);
  const Tensors ordered = inputs_in_order(found, inputs);

  const ThreadCount threads(parts_->threads);
  try {
    return parts_->executor.run(&found - program.entries.data(), ordered);
  } catch (...) {
    reset();  // some states may be half written
    throw;
  }
}

void Session::reset() { parts_->executor.reset_states(); }

}  // namespace tessel
