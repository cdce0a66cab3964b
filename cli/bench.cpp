#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "backend/sample_inputs.h"
#include "cli/files.h"
#include "cli/progress.h"

namespace tessel::cli {
namespace {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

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
  std::string report(bool json, double total) {
    for (Row& row : rows_) row.median = median_of(row.times);
    std::ranges::stable_sort(rows_, std::greater(), &Row::median);
    std::string text;
    for (const auto& [op, times, median] : rows_) {
      const std::string_view kind = op->is(ops::kernel) ? op->attrs[attr::kind] : op->name();
      const std::string source = op->sources.empty() ? "" : op->sources.front();
      text += json ? fmt::format(R"({}{{"op": {}, "source": {}, "generated": {}, "median_ms": {}}})",
                                 text.empty() ? "" : ", ", json_string(kind), json_string(source), op->is(ops::kernel),
                                 median)
                   : fmt::format("{:9.3f} ms {:5.1f}%  {:<14}{:?}\n", median, 100 * median / total, kind, source);
    }
    return text;
  }

 private:
  struct Row {
    const Instruction* op;
    std::vector<double> times{};
    double median = 0;
  };

  std::vector<Row> rows_;
  std::unordered_map<const Instruction*, size_t> numbers_;
  size_t runs_ = 0;
  Stopwatch stopwatch_;
};

}  // namespace

void bench(const BenchArgs& args) {
  constexpr size_t kFewestRuns = 5;
  const auto program = read_program(args.program);
  const Call call = in_file(args.program, [&] { return read_call(args.inputs, *program); });
  note_made_up_inputs(args.program, call);
  const Entry& entry = call.entry;
  const NamedTensors inputs = with_sample_inputs(call.inputs, entry);

  std::vector<double> times;
  Profile profile;
  in_file(args.program, [&] {
    Progress progress;
    SessionOptions options{args.inputs.threads};
    if (args.profile) options.after_each = [&](const Instruction& op) { profile.record(op); };
    Session session(program, options);
    session.run(inputs, entry.name);  // maps the weights and computes what depends on no input
    for (const Stopwatch total; times.size() < kFewestRuns || total.milliseconds() < 1000 * args.seconds;) {
      profile.start_run();
      const Stopwatch one;
      session.run(inputs, entry.name);
      times.push_back(one.milliseconds());
      progress.show(fmt::format("run {}", times.size()));
    }
  });

  const double median = median_of(times);
  const std::string ops = profile.report(args.json, median);
  if (args.json)
    fmt::print("{{\"median_ms\": {}, \"min_ms\": {}, \"max_ms\": {}, \"runs\": {}{}}}\n", median, times.front(),
               times.back(), times.size(), args.profile ? fmt::format(", \"ops\": [{}]", ops) : "");
  else
    fmt::print("{:.3f} ms, the median of {} runs from {:.3f} to {:.3f}\n{}", median, times.size(), times.front(),
               times.back(), ops);
  if (!program->device.empty())
    fmt::print(stderr, "note: this is the time to imitate the device on the CPU; `tessel inspect` has its estimate\n");
}

}  // namespace tessel::cli
