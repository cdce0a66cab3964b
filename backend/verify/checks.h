#pragma once

// A check runs the reference once, and can then hold any number of programs to its results.

#include "backend/verify/departure.h"

namespace tessel {

/// One thing that a check has measured.
struct Finding {
  std::string subject;  // such as `the output "y"`
  std::string measure;
  bool passed = true;
  double strain = 0;      // the share of its tolerance that it uses
  std::string allowance;  // the flag that would let it pass, if there is one
  std::optional<Symptom> symptom;
};

using Check = std::function<std::vector<Finding>(const SharedProgram&)>;

struct CheckOptions {
  SessionOptions session;
  std::optional<double> tolerance;  // by default, that of tolerance.h
};

/// Has a finding for each output of one call.
Check check_call(const SharedProgram& reference, const Entry& entry, const NamedTensors& inputs,
                 const CheckOptions& options);

/// Generates greedily with the reference. Other programs are fed the same text, so that each step is judged by itself.
/// Has a finding for the logits, and one for the share of steps whose top token agrees, which must be `agreement`.
Check check_generation(const SharedProgram& reference, const std::vector<Ints>& prompts, int64_t steps,
                       double agreement, const CheckOptions& options);

}  // namespace tessel
