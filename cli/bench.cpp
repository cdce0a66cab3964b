#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"

namespace tessel::cli {
namespace {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void print_json(const api::BenchResult& result, bool with_ops) {
  std::vector<std::string> ops;
  for (const api::OpTime& time : result.ops)
    ops.push_back(fmt::format(R"({{"op": {}, "source": {}, "generated": {}, "median_ms": {}}})", json_string(time.op),
                              json_string(time.source), time.generated, time.median_ms));
  fmt::print("{{\"median_ms\": {}, \"min_ms\": {}, \"max_ms\": {}, \"runs\": {}{}}}\n", result.median_ms, result.min_ms,
             result.max_ms, result.runs, with_ops ? fmt::format(", \"ops\": [{}]", fmt::join(ops, ", ")) : "");
}

void print_text(const api::BenchResult& result) {
  fmt::print("{:.3f} ms, the median of {} runs from {:.3f} to {:.3f}\n", result.median_ms, result.runs, result.min_ms,
             result.max_ms);
  for (const api::OpTime& time : result.ops)
    fmt::print("{:9.3f} ms {:5.1f}%  {:<14}{:?}\n", time.median_ms, 100 * time.median_ms / result.median_ms, time.op,
               time.source);
}

}  // namespace

void bench(const BenchArgs& args) {
  const auto result = api::bench(args.program, parse_inputs(args.inputs), args.options, Console().listener());
  if (args.json)
    print_json(result, args.options.profile);
  else
    print_text(result);
  if (result.imitated)
    fmt::print(stderr, "note: this is the time to imitate the device on the CPU; `tessel inspect` has its estimate\n");
}

}  // namespace tessel::cli
