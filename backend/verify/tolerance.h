#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// The relative error that rounding may add up to over a deep model, from the coarsest arithmetic that leads to this
/// output. What only other outputs need plays no part.
double default_tolerance(const Entry& entry, size_t output);

}  // namespace tessel
