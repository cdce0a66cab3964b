#pragma once

// From the inputs that a user names to the tensors of one call.

#include "api/inputs.h"
#include "api/listener.h"
#include "runtime/program/session.h"

namespace tessel::api {

/// The inputs that were given, and the entry that they fit.
struct Call {
  const Entry& entry;
  NamedTensors inputs;
};
Call read_call(const Inputs& given, const Program& program, const Listener& listener);

/// Tells the user which inputs the call lacks.
void note_made_up_inputs(const std::string& path, const Call& call, const Listener& listener);

/// Fails if a prompt is empty.
void check_prompts(std::span<const Ints> prompts);

}  // namespace tessel::api
