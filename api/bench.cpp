#include "api/bench.h"

#include <algorithm>
#include <unordered_map>

#include "api/detail/call.h"
#include "api/detail/files.h"
#include "api/detail/stopwatch.h"
#include "backend/sample_inputs.h"
#include "compiler/target.h"
#include "runtime/core/threads.h"

namespace tessel::api {
namespace {

/// The time from the end of one instruction to the end of the next, run by run.
class Profile {
 public:
  void start_run() {
    ++runs_;
    stopwatch_ = {};
  }

  void record(const Instruction& op) {
    if (runs_ == 0) return;
    const double time = stopwatch_.milliseconds();
    const auto [known, is_new] = numbers_.try_emplace(&op, rows_.size());
    if (is_new) rows_.push_back({&op});
    rows_[known->second].times.resize(runs_);
    rows_[known->second].times.back() += time;  // an op in a loop runs many times
    stopwatch_ = {};
  }

  /// The costliest first.
  std::vector<OpTime> medians() {
    std::vector<OpTime> all;
    for (auto& [op, times] : rows_) {
      const std::string_view kind = op->is(ops::kernel) ? op->attrs[attr::kind] : op->name();
      all.push_back(
          {std::string(kind), op->sources.empty() ? "" : op->sources.front(), op->is(ops::kernel), median_of(times)});
    }
    std::ranges::stable_sort(all, std::greater(), &OpTime::median_ms);
    return all;
  }

 private:
  struct Row {
    const Instruction* op;
    std::vector<double> times{};
  };

  std::vector<Row> rows_;
  std::unordered_map<const Instruction*, size_t> numbers_;
  size_t runs_ = 0;
  Stopwatch stopwatch_;
};

}  // namespace

BenchResult bench(const std::string& program_file, const Inputs& inputs, const BenchOptions& options,
                  const Listener& listener) {
  constexpr size_t kFewestRuns = 5;
  const ThreadCount threads(0);
  const auto program = read_program(program_file);
  const Call call = in_file(program_file, [&] { return read_call(inputs, *program, listener); });
  note_made_up_inputs(program_file, call, listener);
  const Entry& entry = call.entry;
  const NamedTensors tensors = with_sample_inputs(call.inputs, entry);

  std::vector<double> times;
  Profile profile;
  in_file(program_file, [&] {
    SessionOptions settings{options.threads};
    if (options.profile) settings.after_each = [&](const Instruction& op) { profile.record(op); };
    Session session(program, settings);
    session.run(tensors, entry.name);  // maps the weights and computes what depends on no input
    for (const Stopwatch total; times.size() < kFewestRuns || total.milliseconds() < 1000 * options.seconds;) {
      profile.start_run();
      const Stopwatch one;
      session.run(tensors, entry.name);
      times.push_back(one.milliseconds());
      listener.on_progress(fmt::format("run {}", times.size()));
    }
  });

  const double median = median_of(times);
  return {.median_ms = median,
          .min_ms = times.front(),
          .max_ms = times.back(),
          .runs = std::ssize(times),
          .ops = profile.medians(),
          .imitated = target_of({.target = program->target}).is_imitated()};
}

}  // namespace tessel::api
