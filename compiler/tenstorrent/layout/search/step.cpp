#include "compiler/tenstorrent/layout/search/step.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/tenstorrent/layout/search/move_costs.h"

namespace tessel::search {
namespace {

using enum Liveness;

constexpr size_t kBeamWidth = 48;
/// Without this limit, plans that differ only in older values would crowd out other layouts of the op's result.
constexpr size_t kMaxPlansPerResultLayout = 6;
/// Each round of spilling tries this many values in each plan, and keeps this many plans.
constexpr size_t kSpillCandidates = 3, kSpillBeamWidth = 12;

/// A plan that is being extended by the op.
struct Successor {
  PartialPlan plan;
  Decision decision;
  bool out_of_memory = false;  // a promising choice did not fit, so a spill may pay
};

/// One way to extend a plan: move the operands into the layouts that `choices` take, and then run one of them.
struct Expansion {
  int64_t lower_bound_ns;  // the time with the fastest choice
  uint64_t live_out_hash;  // of the layouts of the earlier values that outlive the op
  Successor* start;
  const Choices* choices;
  bool temporary;  // whether the moves make temporaries
};

bool in_l1(const Placement& placement) { return placement.layout.buffer == Buffer::L1; }
int64_t time_of(const Successor& successor) { return successor.plan.ns; }

class BeamExpander {
 public:
  BeamExpander(const Machine& machine, const Step& step)
      : step_(step), first_result_(step.values.size() - step.result_count), move_costs_(machine, step.values) {
    for (size_t value = 0; value < step.values.size(); ++value) {
      if (value >= first_result_) results_.push_back(*step.values[value].type);
      if (liveness(value) == LiveOut) margin_ns_ += 2 * move_costs_.spill_ns(value);
    }
    for (size_t i = 0; i < step.operands.size(); ++i)
      if (step.operands[i] >= 0 && !std::ranges::contains(uses_, step.operands[i], &Use::value))
        uses_.push_back({i, step.operands[i]});
  }

  StepResult run(const Beam& beam) {
    for (std::vector<Successor> starts = starts_from(beam); !starts.empty(); starts = spill_one_more(starts)) {
      std::unordered_set<uint64_t> done;
      for (const Expansion& expansion : expansions(starts)) {
        if (expansion.lower_bound_ns > best_ns_ + margin_ns_) break;
        // A slower way to the same layouts is worth trying only if the faster one ran out of memory.
        const uint64_t key = LayoutHash()({}, expansion.live_out_hash + std::hash<const Choices*>()(expansion.choices));
        if (done.contains(key)) continue;
        if (expand(expansion))
          done.insert(key);
        else
          expansion.start->out_of_memory = true;
      }
    }
    return prune();
  }

 private:
  struct Use {
    size_t operand;
    int64_t value;
  };

  Liveness liveness(size_t value) const { return step_.values[value].liveness; }
  Layout dram(size_t value) const { return interleaved(step_.values[value].type->layout, Buffer::Dram); }

  /// A plan's hash is the sum of these, so that a move updates it in constant time.
  uint64_t hash(size_t value, const Layout& layout) const {
    return liveness(value) == Dead ? 0 : LayoutHash()(layout, value + 1);
  }
  uint64_t hash(const PartialPlan& plan) const {
    uint64_t sum = 0;
    for (size_t value = 0; value < plan.placements.size(); ++value) sum += hash(value, plan.placements[value].layout);
    return sum;
  }

  /// The beam's plans, with every operand placed and the forced spills made.
  std::vector<Successor> starts_from(const Beam& beam) {
    std::vector<Successor> starts;
    for (size_t i = 0; i < beam.size(); ++i) {
      Successor start{beam[i], {i}};
      for (size_t value = start.plan.placements.size(); value < first_result_; ++value)
        start.plan.placements.push_back({dram(value)});
      auto spill_if_forced = [&](int64_t value) {
        return liveness(value) != ForcedToDram || apply(start, {value, dram(value)});
      };
      if (std::ranges::all_of(step_.live_through, spill_if_forced)) starts.push_back(std::move(start));
    }
    return starts;
  }

  /// Returns where the move puts the value, or nothing if it is illegal or does not fit.
  std::optional<Placement> apply(Successor& successor, const Move& move) {
    PartialPlan& plan = successor.plan;
    Placement& current = plan.placements[move.value];
    if (current.layout == move.layout) return current;
    const MoveCost& cost = move_costs_.of(move.value, current.layout, move.layout);
    const auto addresses = cost.needs.legal() ? plan.l1.launch(cost.needs, {&cost.result, 1}, 0) : std::nullopt;
    if (!addresses) return std::nullopt;
    plan.ns += cost.ns;
    successor.decision.moves.push_back(move);
    const Placement copy{move.layout, addresses->front()};
    if (move.temporary) return copy;
    if (in_l1(current)) plan.l1.release(current.address);
    return current = copy;
  }

  /// The plans that ran out of memory, each with one more value spilled to DRAM.
  std::vector<Successor> spill_one_more(const std::vector<Successor>& starts) {
    std::vector<Successor> spilled;
    for (const Successor& start : starts) {
      if (!start.out_of_memory) continue;
      size_t tried = 0;
      for (int64_t value : step_.live_through) {
        if (!in_l1(start.plan.placements[value]) || tried++ >= kSpillCandidates) continue;
        Successor next{start.plan, start.decision};
        if (apply(next, {value, dram(value)})) spilled.push_back(std::move(next));
      }
    }
    std::ranges::stable_sort(spilled, {}, time_of);
    std::unordered_set<uint64_t> seen;
    std::erase_if(spilled, [&](const Successor& next) {
      uint64_t key = hash(next.plan);
      for (const Use& use : uses_) key = LayoutHash()(next.plan.placements[use.value].layout, key);
      return seen.size() >= kSpillBeamWidth || !seen.insert(key).second;
    });
    return spilled;
  }

  /// Sorted by their lower bounds.
  std::vector<Expansion> expansions(std::vector<Successor>& starts) {
    std::vector<Expansion> all;
    for (Successor& start : starts) {
      const uint64_t unchanged = hash(start.plan);
      for (Layouts current : step_.fixed_layouts) {
        for (size_t i = 0; i < current.size(); ++i)
          if (step_.operands[i] >= 0) current[i] = start.plan.placements[step_.operands[i]].layout;
        for (const Choices* choices : step_.options->legal_choices(current)) {
          Expansion expansion{start.plan.ns + fastest_ns(*choices), unchanged, &start, choices, false};
          for (const auto& [operand, value] : uses_) {
            const Layout& wanted = choices->front().operands[operand];
            if (wanted == current[operand]) continue;
            expansion.lower_bound_ns += move_costs_.of(value, current[operand], wanted).ns;
            expansion.live_out_hash += hash(value, wanted) - hash(value, current[operand]);
          }
          all.push_back(expansion);
          if (expansion.live_out_hash != unchanged)
            all.push_back({expansion.lower_bound_ns, unchanged, &start, choices, true});
        }
      }
    }
    std::ranges::stable_sort(all, {}, &Expansion::lower_bound_ns);
    return all;
  }

  int64_t fastest_ns(const Choices& choices) {
    const auto [known, is_new] = fastest_ns_.try_emplace(&choices);
    if (is_new) known->second = nanoseconds(std::ranges::min_element(choices, {}, &Choice::us)->us);
    return known->second;
  }

  /// Moves the operands and tries each choice. Returns false if a move or a promising choice did not fit.
  bool expand(const Expansion& expansion) {
    Successor moved{expansion.start->plan, expansion.start->decision};
    Ints freed_after;  // addresses
    int64_t first_operand_address = 0;
    for (const auto& [operand, value] : uses_) {
      const Layout& wanted = expansion.choices->front().operands[operand];
      const bool dead = liveness(value) == Dead;
      const bool temporary = expansion.temporary && !dead && wanted != moved.plan.placements[value].layout;
      const std::optional<Placement> placement = apply(moved, {value, wanted, temporary});
      if (!placement) return false;
      if (operand == 0) first_operand_address = placement->address;
      if ((dead || temporary) && in_l1(*placement)) freed_after.push_back(placement->address);
    }
    bool all_fit = true;
    for (const Choice& choice : *expansion.choices)
      all_fit &= try_choice(moved, choice, expansion.live_out_hash, first_operand_address, freed_after);
    return all_fit;
  }

  /// Keeps the result if it is the cheapest plan with its layouts. Returns false only if it would be, but does not fit.
  bool try_choice(const Successor& moved, const Choice& choice, uint64_t key, int64_t first_operand_address,
                  const Ints& freed_after) {
    const int64_t ns = moved.plan.ns + nanoseconds(choice.us);
    if (ns > best_ns_ + margin_ns_) return true;
    for (size_t i = 0; i < step_.result_count; ++i) {
      if (liveness(first_result_ + i) == ForcedToDram && choice.results[i].buffer == Buffer::L1) return true;
      key += hash(first_result_ + i, choice.results[i]);
      results_[i].layout = choice.results[i];
    }
    const auto known = finished_by_hash_.find(key);
    if (known != finished_by_hash_.end() && finished_[known->second].plan.ns <= ns) return true;
    L1Allocator l1 = moved.plan.l1;
    const std::optional<Ints> addresses = l1.launch(choice.needs, results_, first_operand_address);
    if (!addresses) return false;

    Successor next{{ns, moved.plan.placements, std::move(l1)}, {moved.decision.parent, moved.decision.moves, &choice}};
    for (int64_t address : freed_after) next.plan.l1.release(address);
    for (size_t i = 0; i < step_.result_count; ++i) {
      const Placement& result = next.plan.placements.emplace_back(choice.results[i], (*addresses)[i]);
      if (liveness(first_result_ + i) == Dead && in_l1(result)) next.plan.l1.release(result.address);
    }
    best_ns_ = std::min(best_ns_, ns);
    if (known != finished_by_hash_.end()) {
      finished_[known->second] = std::move(next);
    } else {
      finished_by_hash_[key] = finished_.size();
      finished_.push_back(std::move(next));
    }
    return true;
  }

  /// Whether it is cheaper to take the best plan and move its values into the same layouts. A large move counts twice,
  /// as it may not fit.
  bool is_dominated(const PartialPlan& plan, const PartialPlan& best) {
    int64_t ns = best.ns;
    for (size_t value = 0; value < plan.placements.size(); ++value) {
      const Layout &from = best.placements[value].layout, &to = plan.placements[value].layout;
      if (liveness(value) == Dead || from == to) continue;
      const MoveCost& cost = move_costs_.of(value, from, to);
      ns += cost.large ? 2 * cost.ns : cost.ns;
    }
    return ns < plan.ns;
  }

  /// Makes the next beam from the cheapest finished plans.
  StepResult prune() {
    if (finished_.empty()) return {};
    std::ranges::stable_sort(finished_, {}, time_of);
    std::vector<Successor*> kept;
    std::unordered_map<uint64_t, size_t> plans_per_result;
    for (Successor& next : finished_) {
      if (kept.size() == kBeamWidth) break;
      if (is_dominated(next.plan, finished_.front().plan)) continue;
      if (plans_per_result[LayoutHash()(next.decision.choice->results)]++ < kMaxPlansPerResultLayout)
        kept.push_back(&next);
    }
    StepResult result{.ns = best_ns_};
    for (size_t value = 0; value < step_.values.size(); ++value)
      if (liveness(value) != Dead &&
          std::ranges::any_of(kept, [&](const Successor* next) { return in_l1(next->plan.placements[value]); }))
        result.placed_values.push_back(value);
    for (Successor* next : kept) {
      PartialPlan& plan =
          result.beam.emplace_back(next->plan.ns - best_ns_, std::vector<Placement>(), std::move(next->plan.l1));
      for (int64_t value : result.placed_values) plan.placements.push_back(next->plan.placements[value]);
      result.decisions.push_back(std::move(next->decision));
    }
    return result;
  }

  const Step& step_;
  const size_t first_result_;
  MoveCosts move_costs_;
  std::vector<Use> uses_;  // the first use of each movable operand
  Types results_;
  std::unordered_map<const Choices*, int64_t> fastest_ns_;
  std::vector<Successor> finished_;
  std::unordered_map<uint64_t, size_t> finished_by_hash_;
  int64_t best_ns_ = kInfiniteNs;
  /// The time to send every live value to DRAM and back. A plan that trails the best by more cannot catch up.
  int64_t margin_ns_ = 0;
};

}  // namespace

StepResult advance(const Machine& machine, const Beam& beam, const Step& step) {
  return BeamExpander(machine, step).run(beam);
}

}  // namespace tessel::search
