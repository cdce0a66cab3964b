// Seeded random graphs mean the same before and after every pass, and survive a trip through text at every stage.

#include <gtest/gtest.h>

#include <cmath>
#include <utility>

#include "backend/assemble.h"
#include "compiler/ir/text.h"
#include "compiler/pipeline.h"
#include "runtime/program/session.h"
#include "tests/unit/random_graph.h"

namespace tessel {
namespace {

/// Generating machine code takes most of the time, so by default only the first graphs run it.
const char* const kCompiledGraphs = std::getenv("TESSEL_COMPILED_GRAPHS");
const unsigned kCompiledSeeds = kCompiledGraphs ? std::stoi(kCompiledGraphs) : 250;

std::vector<double> results(const Module& module, const Tensors& inputs) {
  NamedTensors named;
  for (size_t i = 0; i < inputs.size(); ++i) named[module.entries[0].input_names[i]] = inputs[i];
  std::vector<double> all;
  for (const Tensor& output : Session(assemble_in_memory(module), {.threads = 1}).run(named))
    for (const double value : output.reals()) all.push_back(value);
  return all;
}

/// The root mean square of the difference, relative to that of `expected` or to 1, whichever is larger.
double error(const std::vector<double>& actual, const std::vector<double>& expected) {
  double difference = 0, size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    difference += std::pow(actual.at(i) - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(difference / std::max(size, static_cast<double>(expected.size())));
}

void check_every_stage(const std::string& target, unsigned seeds, double lowered_tolerance) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    RandomGraph graph(seed);
    Module& module = graph.module;
    module.options.target = target;
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + print_module(module));
    const std::vector<double> expected = results(module, graph.inputs);
    Remarks remarks;
    std::string checked;
    ASSERT_NO_THROW(run_stages(module, stages().back().name, remarks, [&] {
      const std::string text = print_module(module);
      const Module reread = parse_module(text);
      EXPECT_EQ(print_module(reread), text);
      const bool lowered = stage_number(module.stage) >= stage_number("lower");
      // The cpu's later stages only add addresses, so its kernels are compiled once, at the end.
      if (target == "cpu" && lowered && (module.stage != "plan" || seed >= kCompiledSeeds)) return;
      // Code that a stage has left as it was is not compiled again.
      if (const std::string code = text.substr(text.find('\n')); std::exchange(checked, code) == code) return;
      EXPECT_LE(error(results(reread, graph.inputs), expected), lowered ? lowered_tolerance : 1e-5) << text;
    }));
    if (testing::Test::HasFailure()) return;
  }
}

TEST(PassProperty, CpuStagesKeepTheMeaning) { check_every_stage("cpu", 1000, 1e-5); }

TEST(PassProperty, DeviceStagesKeepTheMeaningWithinBf16) { check_every_stage("n150", 400, 3e-2); }

}  // namespace
}  // namespace tessel
