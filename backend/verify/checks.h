#pragma once

// A check runs the reference once, and can then hold any number of programs to its results.

#include "backend/verify/departure.h"

namespace tessel {

/// One thing that a check has measured.
struct Finding {
  std::string subject;  // such as `the output "y"`
  std::string measure;
  bool passed = true;
  double strain = 0;               // the share of its limit that it uses
  double error = 0;                // the least tolerance that lets it pass; infinite if none does
  double agreement = 1;            // the share of top tokens that agree
  std::optional<Symptom> symptom;  // if it is about a tensor
};

/// The flags that would let all of the findings pass; empty if there are none.
std::string flags_that_accept(std::span<const Finding> findings);

using Check = std::function<std::vector<Finding>(const SharedProgram&)>;

struct CheckOptions {
  SessionOptions session;
  std::optional<double> tolerance;  // by default, that of tolerance.h
};

/// Has a finding for each output of one call.
Check check_call(const SharedProgram& reference, const Entry& entry, const NamedTensors& inputs,
                 const CheckOptions& options);

/// Generates greedily with the reference. Other programs are fed the same text, so that a different token spoils no
/// later step. Has a finding for the logits, and one for the share of steps whose top token agrees, which must be
/// `agreement`.
Check check_generation(const SharedProgram& reference, const std::vector<Ints>& prompts, int64_t steps,
                       double agreement, const CheckOptions& options);

}  // namespace tessel
