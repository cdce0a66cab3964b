#pragma once

// Finds the ONNX node at which two programs that should compute the same part ways.

#include "backend/verify/difference.h"
#include "runtime/program/session.h"

namespace tessel {

using SharedProgram = std::shared_ptr<const Program>;
using Observer = decltype(SessionOptions::observer);

/// An output that is beyond its tolerance, and how to get it again.
struct Symptom {
  /// Runs either program. The observer sees at least the call that gives the output, and no later one.
  std::function<void(const SharedProgram&, const Observer&)> replay;
  NamedTensors inputs;  // of that call, as far as they are known
  size_t output = 0;
  double tolerance = 0;
};

struct Departure {
  /// Those that one op of the candidate computes together, with the main one first.
  std::vector<std::string> nodes;
  Difference difference;
};

/// The first node that leads to the output, and whose result in `candidate` is beyond the tolerance for good.
std::optional<Departure> first_departure(const SharedProgram& reference, const SharedProgram& candidate,
                                         const Symptom& symptom);

}  // namespace tessel
