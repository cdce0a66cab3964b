#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "compiler/ir/text.h"
#include "compiler/pipeline.h"
#include "compiler/tenstorrent/layout/candidates.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

constexpr std::string_view kDevice = R"({"base": "n150", "grid": [2, 3]})";

/// Four layers on one matrix, each of which reads the last and perhaps an earlier one.
std::string random_graph(std::mt19937& random, bool forks) {
  auto pick = [&](std::vector<int> choices) { return choices[random() % choices.size()]; };
  const int rows = pick({32, 96, 192, 384}), width = pick({64, 128, 192});
  const std::string type = fmt::format("bf16[{},{}]<tile, dram>", rows, width);
  std::string text = fmt::format("func @main(%x: f32[{0},{1}], %w: bf16[{1},{1}]<tile, dram>) {{\n", rows, width);
  text += fmt::format("%0 = to_device %x {{dtype = \"bf16\"}} : {}\n", type);
  for (int last = 0; last < 4; ++last) {
    const std::array calls{"linear %{0}, %w", "tanh %{0}", "layer_norm %{0} {{epsilon = 0.5}}", "add %{0}, %{1}"};
    const int kind = forks && last == 3 ? 3 : pick({0, 0, 1, 2});
    const std::string call = fmt::format(fmt::runtime(calls[kind]), last, pick({0, 1, 2}));
    text += fmt::format("%{} = {} : {} {}\n", last + 1, call, type, kind % 2 == 0 ? "compute hifi2" : "");
  }
  return text + "%y = to_host %4 {dtype = \"f32\"}\nreturn %y\n}\n";
}

/// Tries every layout for every result, and for each op every layout of every operand and every config.
class Exhaustive {
 public:
  explicit Exhaustive(const Function& function) : ops_(function.body().ops()) {}

  double least_us(size_t next = 0) {
    if (next == ops_.size()) return 0;
    double least = INFINITY;
    for (const auto& [layout, us] : ways(*ops_[next])) {
      ops_[next]->result().set_layout(layout);
      least = std::min(least, us + least_us(next + 1));
    }
    return least;
  }

 private:
  using Ways = std::vector<std::pair<Layout, double>>;

  /// The least time to each layout of the result, from where the operands lie.
  const Ways& ways(const Op& op) {
    const auto [known, is_new] = ways_[&op].try_emplace(operand_layouts(op));
    if (is_new) read(op, {}, 0, known->second);
    return known->second;
  }

  void read(const Op& op, const Layouts& chosen, double us, Ways& ways) {
    if (chosen.size() == op.operands().size()) {
      std::vector<Refusal> all;
      const auto [known, is_new] = choices_[&op].try_emplace(chosen);
      if (is_new) known->second = candidates_.of(op).enumerate(chosen, &all);
      for (const Choice& choice : known->second) {
        auto way = std::ranges::find(ways, choice.results[0], &Ways::value_type::first);
        if (way == ways.end()) way = ways.emplace(way, choice.results[0], INFINITY);
        way->second = std::min(way->second, us + choice.us);
      }
      return;
    }
    const Value operand = op.operand(chosen.size());
    Layouts options{operand.layout()};
    if (operand.op()) {
      options = sharded_layouts(operand.type(), candidates_.device);
      for (Buffer buffer : {Buffer::Dram, Buffer::L1}) options.push_back(interleaved(operand.layout(), buffer));
    }
    for (const Layout& layout : options) {
      Layouts more = chosen;
      more.push_back(layout);
      read(op, more, us + move_us(operand.type(), layout), ways);
    }
  }

  double move_us(const TensorType& from, const Layout& layout) const {
    const OpCall move{ops::move};
    const TensorType to{from.dtype, from.shape, layout};
    const std::array operands{&from};
    return cost_of(candidates_.machine, {candidates_.device, move, operands, {&to, 1}, move.config}, from == to).us();
  }

  std::vector<Op*> ops_;
  Candidates candidates_{find_device("", kDevice), Tuning::Tuned, 64};
  std::map<const Op*, std::unordered_map<Layouts, Ways, LayoutHash>> ways_;
  std::map<const Op*, std::unordered_map<Layouts, Choices, LayoutHash>> choices_;
};

double searched_us(const std::string& text) {
  Module module = parse_module(text);
  module.stage = "lower";
  module.options.device = kDevice;
  module.options.layout_policy = "search";
  Remarks remarks;
  run_stages(module, "plan", remarks, [] {});
  return module.entries[0].estimate->latency_us;
}

TEST(Search, MatchesExhaustiveSearchOnSmallGraphs) {
  for (int seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const bool forks = seed % 2 == 1;
    const std::string text = random_graph(random, forks);
    const double found = searched_us(text), least = Exhaustive(parse_module(text).entries[0]).least_us();
    EXPECT_LE(found, least + 0.02) << text;
    // At a fork the search can do better, as two readers may share one move.
    EXPECT_TRUE(forks || found >= least - 0.02) << text;
  }
}

}  // namespace
}  // namespace tessel
