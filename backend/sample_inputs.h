#pragma once

#include "runtime/program/session.h"

namespace tessel {

/// Adds seeded values for the inputs that `given` lacks. Floats are normally distributed. Integers that index a table
/// are spread over it; the others, and bools, are ones, which suit masks, lengths and divisors alike.
NamedTensors with_sample_inputs(NamedTensors given, const Entry& entry);

/// A seeded prompt for each row of a generating program's batch, long enough to go through `prefill`.
std::vector<Ints> sample_prompts(const std::shared_ptr<const Program>& program);

}  // namespace tessel
