#include "compiler/tenstorrent/layout/greedy.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/tenstorrent/ops/product.h"

namespace tessel {
namespace {

constexpr size_t kBeamWidth = 8;
constexpr int64_t kReshardsOfEachKind = 4;
constexpr size_t kMostCombinations = 4096;

/// Compared lexicographically. Lower is better.
struct Rank {
  bool outside_l1, interleaved;
  int64_t dram_input_bytes;
  bool moves_an_operand;
  int64_t idle_cores, l1_bytes, interleaved_inputs;

  auto operator<=>(const Rank&) const = default;
};

struct Ranked {
  Rank rank;
  const Choice* choice;
};

/// The best few choices, best first.
using Beam = std::vector<Ranked>;

/// A layout that an operand could have when the op reads it.
struct OperandOption {
  Layout layout;
  bool moved;
  int64_t dram_bytes;
};

/// Loops, and whatever they read or a block returns, stay in DRAM.
bool may_use_l1(const Op& op) {
  if (&op.block() != &op.block().function().body() || op.results().empty()) return false;
  for (Value result : op.results())
    for (const Op* user : result.users())
      if (&user->block() != &op.block() || user->is(ops::return_)) return false;
  return op.result().layout().on_device() && !op.body;
}

class Greedy {
 public:
  explicit Greedy(Candidates& candidates) : candidates_(candidates), device_(candidates.device) {}

  Assignment assign(const Function& function) {
    std::vector<Op*> ops = function.all_ops();
    std::erase_if(ops, [](const Op* op) { return !runs_on_device(*op); });
    for (const Op* op : ops) beams_[op] = beam_of(*op);
    for (const Op* op : ops | std::views::reverse) assignment_[op] = most_wanted(*op);
    return std::move(assignment_);
  }

 private:
  Beam beam_of(const Op& op) {
    OpCandidates& candidates = candidates_.of(op);
    const Choice& in_dram = candidates.in_dram(op);
    if (!may_use_l1(op) || result_reach(op) == Reach::Dram) return {{{}, &in_dram}};

    std::vector<std::vector<OperandOption>> options;
    for (size_t i = 0; i < op.operands().size(); ++i) options.push_back(options_for(op, i));
    trim(options);
    Beam beam;
    Layouts layouts(options.size());
    TensorType result = op.result().type();
    const bool batched_b = is_product(op) && Product::of(CallTypes(op).call(device_, op, op.config)).batched_b;
    std::vector<size_t> picks(options.size());
    do {
      Rank inputs{};
      for (size_t i = 0; i < options.size(); ++i) {
        const auto& [layout, moved, dram_bytes] = options[i][picks[i]];
        layouts[i] = layout;
        inputs.dram_input_bytes += dram_bytes;
        inputs.moves_an_operand |= moved;
        inputs.interleaved_inputs += !layout.sharded();
      }
      result.layout = {};
      for (const Choice& choice : candidates.choices_for(layouts)) {
        if (std::exchange(result.layout, choice.results.front()) == choice.results.front())
          continue;  // a second config
        const bool in_l1 = result.layout.buffer == Buffer::L1;
        if (is_product(op) && in_l1 && (!result.layout.sharded() || batched_b)) continue;
        admit(beam, {with_result(inputs, result), &choice});
      }
    } while (advance(picks, options));
    return beam.empty() ? Beam{{{}, &in_dram}} : beam;
  }

  /// The layouts in the producer's beam, and those that are one move away. Weights and caches stay where they are.
  std::vector<OperandOption> options_for(const Op& op, size_t index) {
    const Value operand = op.operand(index);
    if (!operand || !operand.layout().on_device()) return {{{}, false, 0}};
    const Reach reach = is_product(op) && index > 0 ? Reach::Interleaved : operand_reach(op);
    std::vector<OperandOption> options;
    auto add = [&](const Layout& layout, bool moved) {
      const Reach needed = reach_of(layout);
      if (needed > reach || std::ranges::contains(options, layout, &OperandOption::layout)) return;
      options.push_back({layout, moved, needed == Reach::Dram ? stored_bytes(operand.type()) : 0});
    };
    bool sharded = false;
    if (operand.op()) {
      for (const Ranked& entry : beams_.at(operand.op())) {
        add(layout_of(operand, *entry.choice), false);
        sharded |= layout_of(operand, *entry.choice).sharded();
      }
    }
    add(interleaved(operand.layout(), Buffer::Dram), operand.op() != nullptr);
    if (operand.defined_by(ops::constant) || operand.defined_by(ops::load_state)) return options;
    if (sharded) add(interleaved(operand.layout(), Buffer::L1), true);
    std::map<Sharding, int64_t> reshards;
    for (const Layout& layout : candidates_.shardings(operand.type()))
      if (reshards[layout.sharding]++ < kReshardsOfEachKind) add(layout, true);
    return options;
  }

  /// Drops the last options of the operands that have the most, until the combinations are few enough.
  static void trim(std::vector<std::vector<OperandOption>>& options) {
    auto combinations = [&] {
      double count = 1;
      for (const auto& list : options) count *= static_cast<double>(list.size());
      return count;
    };
    while (combinations() > kMostCombinations)
      std::ranges::max_element(options, {}, &std::vector<OperandOption>::size)->pop_back();
  }

  static bool advance(std::vector<size_t>& picks, const std::vector<std::vector<OperandOption>>& options) {
    for (size_t i = 0; i < picks.size(); picks[i++] = 0)
      if (++picks[i] < options[i].size()) return true;
    return false;
  }

  Rank with_result(Rank rank, const TensorType& result) const {
    rank.outside_l1 = result.layout.buffer != Buffer::L1;
    rank.interleaved = !result.layout.sharded();
    rank.idle_cores = rank.interleaved ? 0 : device_.grid.cores() - result.layout.cores;
    rank.l1_bytes = rank.outside_l1 ? 0 : bank_bytes(result, device_);
    return rank;
  }

  static void admit(Beam& beam, const Ranked& entry) {
    if (beam.size() == kBeamWidth && entry.rank >= beam.back().rank) return;
    beam.insert(std::ranges::upper_bound(beam, entry.rank, {}, &Ranked::rank), entry);
    if (beam.size() > kBeamWidth) beam.pop_back();
  }

  static const Layout& layout_of(Value result, const Choice& producer) {
    const Values& results = result.op()->results();
    return producer.results[std::ranges::find(results, result) - results.begin()];
  }

  /// The entry of the op's beam whose layout most of its consumers chose to read. A tie goes to the better rank.
  const Choice* most_wanted(const Op& op) const {
    auto votes = [&](const Ranked& entry) {
      int64_t count = 0;
      for (Value result : op.results()) {
        for (const Op* user : result.users()) {
          const auto decided = assignment_.find(user);
          if (decided == assignment_.end()) continue;
          const size_t index = std::ranges::find(user->operands(), result) - user->operands().begin();
          count += decided->second->operands[index] == layout_of(result, *entry.choice);
        }
      }
      return count;
    };
    return std::ranges::max_element(beams_.at(&op), {}, votes)->choice;
  }

  Candidates& candidates_;
  const Device& device_;
  std::unordered_map<const Op*, Beam> beams_;
  Assignment assignment_;
};

}  // namespace

Assignment assign_greedily(const Function& function, Candidates& candidates) {
  return Greedy(candidates).assign(function);
}

}  // namespace tessel
