#include "compiler/tenstorrent/layout/search/search.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/builder.h"
#include "compiler/tenstorrent/layout/commit.h"
#include "compiler/tenstorrent/layout/greedy.h"
#include "compiler/tenstorrent/layout/search/dram_sharded_weights.h"
#include "compiler/tenstorrent/layout/search/order.h"
#include "compiler/tenstorrent/layout/search/step.h"
#include "runtime/core/error.h"

namespace tessel::search {
namespace {

using enum Liveness;

/// A value is spilled to DRAM if its next use is more ops away than this, or if this many others are needed sooner.
/// Both limits bound the work for an op, whatever the size of the graph.
constexpr size_t kMaxUseDistance = 96, kMaxLiveThrough = 24;
/// Tensors leave this much of L1 free for the scratch of a move.
constexpr double kMoveScratchBytes = 16 * 1024;

struct SolvedStep {
  Op* op;
  Values values;  // those of `Step::values`
  const StepResult* result;
};

/// The search's result for one order of the ops.
struct Schedule {
  std::vector<Op*> order{};
  std::vector<SolvedStep> steps{};
  int64_t ns = 0;
  const Op* failed_at = nullptr;  // the op that no plan had room for
};

/// The remaining uses of a value, as positions among the device ops.
struct Uses {
  std::vector<size_t> positions;  // the next one last
  size_t last_from_l1 = 0;        // the last one whose op can read from L1
};

class BeamSearch {
 public:
  BeamSearch(const Module& module, Candidates& candidates)
      : candidates_(candidates), weights_(weight_layouts(module, candidates)) {}

  /// Searches the model's own order and a depth-first one, and returns the faster.
  Schedule best_schedule(const Function& function) {
    Schedule original = solve(function, function.body().ops());
    std::vector<Op*> order = depth_first_order(function.body());
    if (order == function.body().ops()) return original;
    Schedule reordered = solve(function, std::move(order));
    if (!reordered.failed_at && (original.failed_at || reordered.ns < original.ns)) return reordered;
    return original;
  }

 private:
  Schedule solve(const Function& function, std::vector<Op*> order) {
    Schedule schedule{std::move(order)};
    std::vector<Op*> ops = schedule.order;
    std::erase_if(ops, [](const Op* op) { return !runs_on_device(*op) || op->weight; });
    find_uses(function, ops);
    const double budget = std::max(0.0, 1 - kMoveScratchBytes / candidates_.device.l1_usable_bytes());
    const Beam initial{{0, {}, L1Allocator(candidates_.device, budget)}};
    const Beam* beam = &initial;
    Values values;
    for (size_t now = 0; now < ops.size(); ++now) {
      const Step step = step_of(*ops[now], now, values);
      // Repeated layers soon bring the same beam to the same step, which is then not solved again.
      const auto [known, is_new] = memo_.try_emplace(memo_key(step, *beam));
      if (is_new) known->second = advance(candidates_.machine, *beam, step);
      const StepResult& result = known->second;
      if (result.beam.empty()) return {.failed_at = ops[now]};
      const Values& all = schedule.steps.emplace_back(ops[now], std::exchange(values, {}), &result).values;
      for (int64_t index : result.placed_values) values.push_back(all[index]);
      schedule.ns += result.ns;
      beam = &result.beam;
    }
    return schedule;
  }

  void find_uses(const Function& function, const std::vector<Op*>& ops) {
    uses_.assign(function.value_count(), {});
    movable_.assign(function.value_count(), false);
    for (size_t now = ops.size(); now-- > 0;) {
      for (Value result : ops[now]->results()) movable_[result.id()] = is_movable(result);
      for (Value operand : ops[now]->operands()) {
        if (!operand) continue;
        Uses& uses = uses_[operand.id()];
        if (uses.positions.empty() || uses.positions.back() != now) uses.positions.push_back(now);
        if (operand_reach(*ops[now]) != Reach::Dram) uses.last_from_l1 = std::max(uses.last_from_l1, now);
      }
    }
  }

  /// `values` holds those that the beam places. The op's movable operands and its results are added to it.
  Step step_of(const Op& op, size_t now, Values& values) {
    Step step{.result_count = op.results().size(), .fixed_layouts = {operand_layouts(op)}};
    if (const auto found = weights_.find(&op); found != weights_.end()) step.fixed_layouts = found->second;
    for (Value operand : op.operands()) {
      const size_t index = std::ranges::find(values, operand) - values.begin();
      const bool movable = operand && movable_[operand.id()];
      if (movable && index == values.size()) values.push_back(operand);
      step.operands.push_back(movable ? static_cast<int64_t>(index) : -1);
    }
    for (size_t index = 0; index < values.size(); ++index) {
      std::vector<size_t>& positions = uses_[values[index].id()].positions;
      if (positions.back() == now)
        positions.pop_back();
      else
        step.live_through.push_back(index);
      step.values.push_back({&values[index].type(), positions.empty() ? Dead : LiveOut});
    }
    force_spills(step, now, values);
    for (Value result : op.results()) {
      values.push_back(result);
      const Liveness liveness = result.users().empty() ? Dead : LiveOut;
      step.values.push_back({&result.type(), movable_[result.id()] ? liveness : ForcedToDram});
    }
    OpCandidates& own = candidates_.of(op);
    Ints aliases = step.operands;  // for each movable operand, the first that is the same value
    for (int64_t& alias : aliases)
      if (alias >= 0) alias = std::ranges::find(step.operands, alias) - step.operands.begin();
    step.options = &options_.try_emplace({&own, aliases}, op, own, candidates_).first->second;
    return step;
  }

  /// Sorts the values that the op does not read, and marks those that are not worth keeping in L1.
  void force_spills(Step& step, size_t now, const Values& values) const {
    auto next_use = [&](int64_t index) { return uses_[values[index].id()].positions.back(); };
    std::ranges::stable_sort(step.live_through, std::greater(), next_use);
    for (size_t i = 0; i < step.live_through.size(); ++i) {
      const int64_t index = step.live_through[i];
      const bool too_many = step.live_through.size() - i > kMaxLiveThrough;
      if (too_many || next_use(index) > now + kMaxUseDistance || uses_[values[index].id()].last_from_l1 < now)
        step.values[index].liveness = ForcedToDram;
    }
  }

  using MemoKey = std::pair<const OperandOptions*, Ints>;

  static MemoKey memo_key(const Step& step, const Beam& beam) {
    constexpr int64_t kNextValue = -2, kNextPlan = -3;  // separators
    Ints key = step.operands;
    key.append_range(step.live_through);
    for (const Layouts& layouts : step.fixed_layouts) key.push_back(LayoutHash()(layouts));
    for (const auto& [type, liveness] : step.values) {
      key.insert(key.end(), {kNextValue, static_cast<int64_t>(liveness), static_cast<int64_t>(type->dtype),
                             type->layout.page == Page::Tile});
      key.append_range(type->shape);
    }
    for (const PartialPlan& plan : beam) {
      key.insert(key.end(), {kNextPlan, plan.ns});
      for (const auto& [layout, address] : plan.placements) key.push_back(LayoutHash()(layout, address));
    }
    return {step.options, std::move(key)};
  }

  Candidates& candidates_;
  const WeightLayouts weights_;
  std::vector<Uses> uses_;  // by value id
  std::vector<bool> movable_;
  std::map<std::pair<const OpCandidates*, Ints>, OperandOptions> options_;
  std::map<MemoKey, StepResult> memo_;
};

/// Gives the reader a constant of its own, since other ops may need the weight in its present layout.
void set_weight_layout(Op& reader, size_t index, const Layout& layout) {
  Op& constant = *reader.operand(index).op();
  const Value copy = Builder(constant).constant(constant.weight);
  copy.set_layout(layout);
  copy.set_padding(constant.result().type().padding);
  reader.set_operand(index, copy);
  if (constant.result().users().empty()) constant.erase();
}

/// The decision at each step of the cheapest complete plan.
std::vector<const Decision*> backtrack(const Schedule& schedule) {
  std::vector<const Decision*> decisions(schedule.steps.size());
  for (size_t now = decisions.size(), plan = 0; now-- > 0; plan = decisions[now]->parent)
    decisions[now] = &schedule.steps[now].result->decisions[plan];
  return decisions;
}

/// Writes the schedule's order, moves, layouts and configs into the IR.
void apply(const Schedule& schedule, Function& function, Remarks& remarks) {
  for (Op* op : schedule.order) op->move_before(function.body().terminator());
  const std::vector<const Decision*> decisions = backtrack(schedule);

  using Copies = std::unordered_map<Value, Value>;
  Copies latest;
  auto copy_of = [](Value value, const Copies& copies) { return copies.contains(value) ? copies.at(value) : value; };
  for (size_t now = 0; now < decisions.size(); ++now) {
    Op& op = *schedule.steps[now].op;
    const Choice& choice = *decisions[now]->choice;
    Copies temporaries;
    for (const Move& move : decisions[now]->moves) {
      const Value value = schedule.steps[now].values[move.value], source = copy_of(value, latest);
      const TensorType type{value.dtype(), value.shape(), move.layout, value.type().padding};
      (move.temporary ? temporaries : latest)[value] = Builder(op).insert({ops::move}, {source}, {type}).result();
      if (!std::ranges::contains(op.operands(), value))
        remarks.push_back(
            fmt::format("the result of {} waits in DRAM from {} on", describe(*value.op()), describe(op)));
    }
    for (size_t i = 0; i < op.operands().size(); ++i) {
      const Value operand = op.operand(i);
      if (!operand) continue;
      op.set_operand(i, copy_of(copy_of(operand, temporaries), latest));
      if (operand.weight() && operand.layout() != choice.operands[i]) set_weight_layout(op, i, choice.operands[i]);
    }
    for (size_t i = 0; i < op.results().size(); ++i) op.result(i).set_layout(choice.results[i]);
    op.config = choice.config;
  }
}

/// The greedy policy can give up L1 altogether, so it succeeds wherever each op can run in DRAM. It ignores pins.
void fall_back_on_greedy(Function& function, const Op& failed_at, Candidates& candidates, Remarks& remarks) {
  const auto is_pinned = [&](const Op* op) { return candidates.pins.contains(op); };
  if (std::ranges::any_of(function.all_ops(), is_pinned)) {
    OpCandidates(failed_at, {}, candidates).in_dram(failed_at);  // fails if the pins are not to blame
    fail("{} does not fit in L1 beside the tensors that the overrides pin there", describe(failed_at));
  }
  remarks.push_back(fmt::format(
      "the layout search falls back on the greedy policy for {:?}, as none of its plans has room in L1 for {}",
      function.name, describe(failed_at)));
  Candidates unsharded(candidates.device, Tuning::Recipes, 0);
  commit(function, assign_greedily(function, unsharded), unsharded, remarks);
}

}  // namespace
}  // namespace tessel::search

namespace tessel {

void search_layouts(Module& module, Candidates& candidates, Remarks& remarks) {
  search::BeamSearch search(module, candidates);
  for (Function& function : module.entries) {
    const search::Schedule schedule = search.best_schedule(function);
    if (schedule.failed_at) {
      search::fall_back_on_greedy(function, *schedule.failed_at, candidates, remarks);
      continue;
    }
    // The ops inside loops keep all their tensors in DRAM.
    for (Op* op : function.all_ops())
      if (&op->block() != &function.body() && runs_on_device(*op)) op->config = candidates.of(*op).in_dram(*op).config;
    search::apply(schedule, function, remarks);
  }
}

}  // namespace tessel
