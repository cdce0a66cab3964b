#include "backend/verify/checks.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "backend/verify/tolerance.h"
#include "backend/verify/whole_numbers.h"
#include "runtime/program/generation.h"

namespace tessel {
namespace {

/// What is fed at each step: first the prompts, then one token for each.
using Feeds = std::vector<std::vector<Ints>>;

/// A candidate runs as in `tessel run`. The reference does without planned memory, whose faults would cancel out.
SessionOptions session_for(const SharedProgram& program, const SharedProgram& reference, const CheckOptions& options,
                           Observer observer = {}) {
  SessionOptions session = options.session;
  session.observer = std::move(observer);
  session.plans_memory = program != reference;
  return session;
}

Finding finding_of(std::string subject, const Difference& found, Symptom symptom) {
  const double tolerance = symptom.tolerance;
  return {.subject = std::move(subject),
          .measure = describe(found, tolerance),
          .passed = found.within(tolerance),
          .strain = found.error > 0 ? found.error / tolerance : 0,
          .error = found.wrong_wholes > 0 ? HUGE_VAL : found.error,
          .symptom = std::move(symptom)};
}

Finding agreement_finding(int64_t agreed, int64_t steps, double least) {
  const double share = static_cast<double>(agreed) / steps;
  return {.subject = "the top token",
          .measure = fmt::format("agrees in {} of {} steps, {} {:g}%", agreed, steps,
                                 share >= least ? "at least" : "fewer than", 100 * least),
          .passed = share >= least,
          .strain = agreed < steps ? (1 - share) / (1 - least) : 0,
          .agreement = share};
}

/// Repeats the feeds, and lets the observer see the last.
auto replay_of(Feeds feeds, const SharedProgram& reference, const CheckOptions& options) {
  return [feeds = std::move(feeds), reference, options](const SharedProgram& program, const Observer& observer) {
    size_t step = 0;
    const auto in_last_step = [&](const Instruction& op, ValueId id, const Tensor& x) {
      if (step + 1 == feeds.size()) observer(op, id, x);
    };
    for (Generation text(program, session_for(program, reference, options, in_last_step)); step < feeds.size(); ++step)
      text.feed(feeds[step]);
  };
}

/// A copy of the rows that have a prompt.
Tensor first_rows(const Tensor& logits, int64_t rows) {
  return evaluate({ops::slice, {{attr::axis, 0}, {attr::start, 0}, {attr::size, rows}}}, {{logits}})[0];
}

Tensor joined(const Tensors& steps) { return evaluate({ops::concat, {{attr::axis, 0}}}, steps)[0]; }

}  // namespace

std::string flags_that_accept(std::span<const Finding> findings) {
  constexpr double kMargin = 1.1;  // for rounding the number, and for the later stages
  double error = 0;
  for (const Finding& finding : findings) error = std::max(error, finding.error);
  if (!std::isfinite(error)) return "";
  std::set<std::string> flags;
  for (const Finding& finding : findings)
    if (!finding.passed)
      flags.insert(finding.symptom ? fmt::format("--tolerance {:.2g}", kMargin * error)
                                   : fmt::format("--agreement {:g}", std::floor(100 * finding.agreement) / 100));
  return fmt::to_string(fmt::join(flags, " "));
}

Check check_call(const SharedProgram& reference, const Entry& entry, const NamedTensors& inputs,
                 const CheckOptions& options) {
  const auto run = [=, name = entry.name](const SharedProgram& program, const Observer& observer) {
    return Session(program, session_for(program, reference, options, observer)).run(inputs, name);
  };
  WholeNumbers whole(*reference, entry, inputs);
  const Tensors expected = run(reference, std::bind_front(&WholeNumbers::observe, &whole));
  Tensors marks;
  for (ValueId id : entry.code.outputs) marks.push_back(whole.marks(id));

  const std::string of_entry = reference->entries.size() > 1 ? fmt::format(" of {:?}", entry.name) : "";
  return [=, name = entry.name](const SharedProgram& program) {
    const Entry& compiled = find_entry(*program, name);
    const Tensors actual = run(program, {});
    std::vector<Finding> findings;
    for (size_t i = 0; i < expected.size(); ++i)
      findings.push_back(finding_of(fmt::format("the output {:?}{}", compiled.output_names[i], of_entry),
                                    difference(actual[i], expected[i], marks[i]),
                                    {run, inputs, i, options.tolerance.value_or(default_tolerance(compiled, i))}));
    return findings;
  };
}

Check check_generation(const SharedProgram& reference, const std::vector<Ints>& prompts, int64_t steps,
                       double agreement, const CheckOptions& options) {
  const int64_t rows = std::ssize(prompts);
  Feeds feeds{prompts};
  Tensors expected;
  for (Generation text(reference, session_for(reference, reference, options)); std::ssize(expected) < steps;) {
    expected.push_back(first_rows(text.feed(feeds.back()), rows));
    const Ints tokens = most_likely(expected.back());
    feeds.emplace_back();
    for (int64_t row = 0; row < rows; ++row) feeds.back().push_back({tokens[row]});
  }

  return [=](const SharedProgram& program) {
    Generation text(program, session_for(program, reference, options));
    Tensors actual;
    std::vector<double> errors;
    int64_t agreed = 0;
    for (int64_t step = 0; step < steps; ++step) {
      actual.push_back(first_rows(text.feed(feeds[step]), rows));
      errors.push_back(difference(actual[step], expected[step]).error);
      const Ints tokens = most_likely(actual[step]);
      for (int64_t row = 0; row < rows; ++row) agreed += tokens[row] == feeds[step + 1][row][0];
    }
    const int64_t worst_step = std::ranges::max_element(errors) - errors.begin();
    double tolerance = 0;
    for (const Entry& entry : program->entries) tolerance = std::max(tolerance, default_tolerance(entry, 0));
    const Symptom symptom{.replay = replay_of({feeds.begin(), feeds.begin() + worst_step + 1}, reference, options),
                          .tolerance = options.tolerance.value_or(tolerance)};
    // A step whose logits happen to lie around zero has a large relative error, so the steps are judged together.
    return std::vector{finding_of("the logits", difference(joined(actual), joined(expected)), symptom),
                       agreement_finding(agreed, steps * rows, agreement)};
  };
}

}  // namespace tessel
