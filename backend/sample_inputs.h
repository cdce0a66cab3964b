#pragma once

#include "runtime/program/session.h"

namespace tessel {

/// Adds seeded values for the inputs that `given` lacks. Floats are normally distributed. Integers that index a table
/// are spread over it; the others, and bools, are ones, which suit masks, lengths and divisors alike.
NamedTensors with_sample_inputs(NamedTensors given, const Entry& entry);

}  // namespace tessel
