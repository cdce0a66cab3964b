#include "compiler/tenstorrent/layout/search/search.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/builder.h"
#include "compiler/tenstorrent/layout/commit.h"
#include "compiler/tenstorrent/layout/greedy.h"
#include "compiler/tenstorrent/layout/search/banked_weights.h"
#include "compiler/tenstorrent/layout/search/order.h"
#include "compiler/tenstorrent/layout/search/step.h"
#include "runtime/core/error.h"

namespace tessel::search {
namespace {

using enum Slot::Fate;

/// A value that none of this many ops reads waits in DRAM, and so does one beyond this many in L1. Both bound the work
/// for an op, whatever the size of the graph.
constexpr size_t kLongestWait = 96, kMostSlots = 24;
/// Tensors leave this much of L1 free, so that a move always finds its scratch.
constexpr double kMoveScratchBytes = 16 * 1024;

struct Visit {
  Op* op;
  Values slots;
  const Outcome* outcome;
};

/// The cheapest way through the ops in one order.
struct Route {
  std::vector<Op*> order;
  std::vector<Visit> visits{};
  int64_t ns = 0;
  const Op* dead_end = nullptr;
};

/// The steps that have yet to read a value.
struct Reads {
  std::vector<size_t> steps;  // the next one last
  size_t in_l1_until = 0;     // the last that could read it there
};

class Search {
 public:
  Search(const Module& module, Candidates& candidates)
      : candidates_(candidates), weights_(weight_layouts(module, candidates)) {}

  Route explore(const Function& function, std::vector<Op*> order) {
    Route route{std::move(order)};
    std::vector<Op*> ops = route.order;
    std::erase_if(ops, [](const Op* op) { return !runs_on_device(*op) || op->weight; });
    find_reads(function, ops);
    const double budget = std::max(0.0, 1 - kMoveScratchBytes / candidates_.device.l1_usable_bytes());
    const Beam empty{{0, {}, L1Allocator(candidates_.device, budget)}};
    const Beam* beam = &empty;
    Values slots;
    for (size_t now = 0; now < ops.size(); ++now) {
      const Step step = step_of(*ops[now], now, slots);
      // Repeated layers soon bring the same beam to the same step, and are then not solved again.
      const auto [known, is_new] = outcomes_.try_emplace(key_of(step, *beam));
      if (is_new) known->second = advance(candidates_.machine, *beam, step);
      const Outcome& outcome = known->second;
      if (outcome.beam.empty()) return {.dead_end = ops[now]};
      const Values& all = route.visits.emplace_back(ops[now], std::exchange(slots, {}), &outcome).slots;
      for (int64_t slot : outcome.slots) slots.push_back(all[slot]);
      route.ns += outcome.ns;
      beam = &outcome.beam;
    }
    return route;
  }

 private:
  void find_reads(const Function& function, const std::vector<Op*>& ops) {
    reads_.assign(function.value_count(), {});
    movable_.assign(function.value_count(), false);
    for (size_t now = ops.size(); now-- > 0;) {
      for (Value result : ops[now]->results()) movable_[result.id()] = is_movable(result);
      for (Value operand : ops[now]->operands()) {
        if (!operand) continue;
        Reads& reads = reads_[operand.id()];
        if (reads.steps.empty() || reads.steps.back() != now) reads.steps.push_back(now);
        if (operand_reach(*ops[now]) != Reach::Dram) reads.in_l1_until = std::max(reads.in_l1_until, now);
      }
    }
  }

  /// Adds the op's values to `slots`.
  Step step_of(const Op& op, size_t now, Values& slots) {
    Step step{.results = op.results().size(), .fixed = {operand_layouts(op)}};
    if (const auto found = weights_.find(&op); found != weights_.end()) step.fixed = found->second;
    const size_t waiting = slots.size();
    for (Value operand : op.operands()) {
      const size_t slot = std::ranges::find(slots, operand) - slots.begin();
      const bool movable = operand && movable_[operand.id()];
      if (movable && slot == slots.size()) slots.push_back(operand);
      step.operands.push_back(movable ? static_cast<int64_t>(slot) : -1);
    }
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      std::vector<size_t>& steps = reads_[slots[slot].id()].steps;
      if (steps.back() == now)
        steps.pop_back();
      else if (slot < waiting)
        step.bystanders.push_back(slot);
      step.slots.push_back({&slots[slot].type(), steps.empty() ? Dies : Stays});
    }
    auto next_read = [&](int64_t slot) { return reads_[slots[slot].id()].steps.back(); };
    std::ranges::stable_sort(step.bystanders, std::greater(), next_read);
    for (size_t i = 0; i < step.bystanders.size(); ++i) {
      const int64_t slot = step.bystanders[i];
      const bool crowds = step.bystanders.size() - i > kMostSlots;
      if (crowds || next_read(slot) > now + kLongestWait || reads_[slots[slot].id()].in_l1_until < now)
        step.slots[slot].fate = Leaves;
    }
    for (Value result : op.results()) {
      slots.push_back(result);
      step.slots.push_back({&result.type(), !movable_[result.id()] ? Leaves : result.users().empty() ? Dies : Stays});
    }
    OpCandidates& own = candidates_.of(op);
    Ints roles = step.operands;
    for (int64_t& role : roles) role = role < 0 ? -1 : std::ranges::find(step.operands, role) - step.operands.begin();
    step.menu = &menus_.try_emplace({&own, roles}, op, own, candidates_).first->second;
    return step;
  }

  static std::pair<const Menu*, Ints> key_of(const Step& step, const Beam& beam) {
    Ints key = step.operands;
    key.append_range(step.bystanders);
    for (const Layouts& layouts : step.fixed) key.push_back(LayoutHash()(layouts));
    for (const auto& [type, fate] : step.slots) {
      key.insert(key.end(),
                 {-2, static_cast<int64_t>(fate), static_cast<int64_t>(type->dtype), type->layout.page == Page::Tile});
      key.append_range(type->shape);
    }
    for (const State& state : beam) {
      key.insert(key.end(), {-3, state.ns});
      for (const Place& place : state.places) key.push_back(LayoutHash()(place.layout, place.address));
    }
    return {step.menu, std::move(key)};
  }

  Candidates& candidates_;
  const WeightLayouts weights_;
  std::vector<Reads> reads_;  // by value id
  std::vector<bool> movable_;
  std::map<std::pair<const OpCandidates*, Ints>, Menu> menus_;
  std::map<std::pair<const Menu*, Ints>, Outcome> outcomes_;
};

/// Other ops may read the same constant in the layout that it has.
void lay_out_weight(Op& reader, size_t index, const Layout& layout) {
  Op& constant = *reader.operand(index).op();
  const Value copy = Builder(constant).constant(constant.weight);
  copy.set_layout(layout);
  copy.set_padding(constant.result().type().padding);
  reader.set_operand(index, copy);
  if (constant.result().users().empty()) constant.erase();
}

/// Writes the route's order, moves, layouts and configs into the IR.
void follow(const Route& route, Function& function, Remarks& remarks) {
  for (Op* op : route.order) op->move_before(function.body().terminator());
  std::vector<const Decision*> decisions(route.visits.size());
  for (size_t now = decisions.size(), state = 0; now-- > 0; state = decisions[now]->parent)
    decisions[now] = &route.visits[now].outcome->decisions[state];

  using Copies = std::unordered_map<Value, Value>;
  Copies homes;
  auto copy_of = [](Value value, const Copies& copies) { return copies.contains(value) ? copies.at(value) : value; };
  for (size_t now = 0; now < decisions.size(); ++now) {
    Op& op = *route.visits[now].op;
    const Choice& choice = *decisions[now]->choice;
    Copies temporaries;
    for (const Move& move : decisions[now]->moves) {
      const Value value = route.visits[now].slots[move.slot], source = copy_of(value, homes);
      const TensorType type{value.dtype(), value.shape(), move.layout, value.type().padding};
      (move.temporary ? temporaries : homes)[value] = Builder(op).insert({ops::move}, {source}, {type}).result();
      if (!std::ranges::contains(op.operands(), value))
        remarks.push_back(
            fmt::format("the result of {} waits in DRAM from {} on", describe(*value.op()), describe(op)));
    }
    for (size_t i = 0; i < op.operands().size(); ++i) {
      const Value operand = op.operand(i);
      if (!operand) continue;
      op.set_operand(i, copy_of(copy_of(operand, temporaries), homes));
      if (operand.weight() && operand.layout() != choice.operands[i]) lay_out_weight(op, i, choice.operands[i]);
    }
    for (size_t i = 0; i < op.results().size(); ++i) op.result(i).set_layout(choice.results[i]);
    op.config = choice.config;
  }
}

}  // namespace
}  // namespace tessel::search

namespace tessel {

void search_layouts(Module& module, Candidates& candidates, Remarks& remarks) {
  search::Search search(module, candidates);
  for (Function& function : module.entries) {
    search::Route route = search.explore(function, function.body().ops());
    if (std::vector<Op*> order = search::depth_first_order(function.body()); order != function.body().ops()) {
      search::Route other = search.explore(function, std::move(order));
      if (!other.dead_end && (route.dead_end || other.ns < route.ns)) route = std::move(other);
    }
    if (route.dead_end) {
      require(candidates.pins.empty(), "{} does not fit in L1 beside the tensors that the overrides pin there",
              describe(*route.dead_end));
      Candidates recipes(candidates.device, Breadth::Recipes, 0);
      commit(function, assign_greedily(function, recipes), recipes, remarks);  // or says why the op cannot run at all
      continue;
    }
    for (Op* op : function.all_ops())
      if (&op->block() != &function.body() && runs_on_device(*op)) op->config = candidates.of(*op).in_dram(*op).config;
    search::follow(route, function, remarks);
  }
}

}  // namespace tessel
