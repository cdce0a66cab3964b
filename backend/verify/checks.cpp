#include "backend/verify/checks.h"

#include <fmt/format.h>

#include <cmath>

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
  const bool allowable = found.wrong_wholes == 0 && std::isfinite(found.error);
  return {.subject = std::move(subject),
          .measure = describe(found, tolerance),
          .passed = found.within(tolerance),
          .strain = found.error > 0 ? found.error / tolerance : 0,
          .allowance = allowable ? fmt::format("--tolerance {:.2g}", 1.1 * found.error) : "",
          .symptom = std::move(symptom)};
}

Finding agreement_finding(int64_t agreed, int64_t steps, double least) {
  const double share = static_cast<double>(agreed) / steps;
  return {.subject = "the top token",
          .measure = fmt::format("agrees in {} of {} steps, {} {:g}%", agreed, steps,
                                 share >= least ? "at least" : "fewer than", 100 * least),
          .passed = share >= least,
          .strain = agreed < steps ? (1 - share) / (1 - least) : 0,
          .allowance = fmt::format("--agreement {:g}", std::floor(100 * share) / 100)};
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

Tensor row_of(const Tensor& logits, int64_t row) { return logits.view({logits.dim(1)}, row * logits.dim(1)); }

}  // namespace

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
    const Tensor& logits = text.feed(feeds.back());
    expected.push_back(Tensor::from_reals(DType::F32, logits.shape(), logits.reals()));
    const Ints tokens = most_likely(logits);
    feeds.emplace_back();
    for (int64_t row = 0; row < rows; ++row) feeds.back().push_back({tokens[row]});
  }

  return [=](const SharedProgram& program) {
    Generation text(program, session_for(program, reference, options));
    Difference worst;
    int64_t worst_step = 0, agreed = 0;
    for (int64_t step = 0; step < steps; ++step) {
      const Tensor& logits = text.feed(feeds[step]);
      const Ints tokens = most_likely(logits);
      for (int64_t row = 0; row < rows; ++row) {
        agreed += tokens[row] == feeds[step + 1][row][0];
        const Difference found = difference(row_of(logits, row), row_of(expected[step], row));
        if (found.error > worst.error) std::tie(worst, worst_step) = std::pair(found, step);
      }
    }
    double tolerance = 0;
    for (const Entry& entry : program->entries) tolerance = std::max(tolerance, default_tolerance(entry, 0));
    const Symptom symptom{.replay = replay_of({feeds.begin(), feeds.begin() + worst_step + 1}, reference, options),
                          .tolerance = options.tolerance.value_or(tolerance)};
    return std::vector{finding_of("the logits of the worst step", worst, symptom),
                       agreement_finding(agreed, steps * rows, agreement)};
  };
}

}  // namespace tessel
