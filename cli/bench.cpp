#include <algorithm>

#include "backend/sample_inputs.h"
#include "cli/files.h"
#include "cli/progress.h"

namespace tessel::cli {

void bench(const BenchArgs& args) {
  constexpr size_t kFewestRuns = 5;
  const auto program = read_program(args.program);
  const auto [entry, given] = in_file(args.program, [&] { return read_call(args.inputs, *program); });
  const NamedTensors inputs = with_sample_inputs(given, entry);

  std::vector<double> times;
  in_file(args.program, [&] {
    Progress progress;
    Session session(program, {args.inputs.threads});
    session.run(inputs, entry.name);  // maps the weights and prepares the kernels
    for (const Stopwatch total; times.size() < kFewestRuns || total.milliseconds() < 1000 * args.seconds;) {
      const Stopwatch one;
      session.run(inputs, entry.name);
      times.push_back(one.milliseconds());
      progress.show(fmt::format("run {}", times.size()));
    }
  });

  std::ranges::sort(times);
  const double median = times[times.size() / 2];
  if (args.json)
    fmt::print("{{\"median_ms\": {}, \"min_ms\": {}, \"max_ms\": {}, \"runs\": {}}}\n", median, times.front(),
               times.back(), times.size());
  else
    fmt::print("{:.3f} ms, the median of {} runs from {:.3f} to {:.3f}\n", median, times.size(), times.front(),
               times.back());
  if (!program->device.empty())
    fmt::print(stderr, "note: this is the time to imitate the device on the CPU; `tessel inspect` has its estimate\n");
}

}  // namespace tessel::cli
