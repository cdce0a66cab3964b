#include "compiler/tenstorrent/layout/search/step.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "compiler/tenstorrent/layout/search/move_prices.h"

namespace tessel::search {
namespace {

using enum Slot::Fate;

constexpr size_t kBeamWidth = 48;
/// So that the places of older values do not crowd out those of the newest.
constexpr size_t kMostWithOneResult = 6;
constexpr size_t kSpillBeamWidth = 12, kSpillChoices = 3;

struct Node {
  State state;
  Decision decision;
  bool pressed = false;  // L1 had no room for something that it would have gained from
};

/// A way to read the operands from one start.
struct Arrival {
  int64_t least_ns;  // with the fastest of the choices
  uint64_t places;   // a hash of those that outlive the op
  Node* start;
  const Choices* choices;
  bool temporary;
};

bool in_l1(const Place& place) { return place.layout.buffer == Buffer::L1; }

class Stepper {
 public:
  Stepper(const Machine& machine, const Step& step)
      : step_(step), first_result_(step.slots.size() - step.results), prices_(machine, step.slots) {
    for (size_t slot = 0; slot < step.slots.size(); ++slot) {
      if (slot >= first_result_) results_.push_back(*step.slots[slot].type);
      if (step.slots[slot].fate == Stays) slack_ns_ += 2 * prices_.spill_ns(slot);
    }
    for (size_t i = 0; i < step.operands.size(); ++i)
      if (step.operands[i] >= 0 && !std::ranges::count(read_, step.operands[i], &Read::slot))
        read_.push_back({i, step.operands[i]});
  }

  Outcome run(const Beam& beam) {
    std::vector<Node> starts;
    for (size_t i = 0; i < beam.size(); ++i) {
      Node node{beam[i], {i}};
      for (size_t slot = node.state.places.size(); slot < first_result_; ++slot)
        node.state.places.push_back({dram(slot)});
      auto leaves = [&](int64_t slot) { return step_.slots[slot].fate != Leaves || move(node, {slot, dram(slot)}); };
      if (std::ranges::all_of(step_.bystanders, leaves)) starts.push_back(std::move(node));
    }
    for (; !starts.empty(); starts = spill(starts)) {
      std::unordered_set<uint64_t> settled;
      for (const Arrival& arrival : arrivals(starts)) {
        if (arrival.least_ns > best_ns_ + slack_ns_) break;
        // Another start can do better only if this one lacked room.
        const uint64_t key = LayoutHash()({}, arrival.places + std::hash<const Choices*>()(arrival.choices));
        if (settled.contains(key)) continue;
        if (arrive(arrival))
          settled.insert(key);
        else
          arrival.start->pressed = true;
      }
    }
    return outcome();
  }

 private:
  struct Read {
    size_t operand;
    int64_t slot;
  };

  Layout dram(size_t slot) const { return interleaved(step_.slots[slot].type->layout, Buffer::Dram); }
  uint64_t hash(size_t slot, const Layout& layout) const {
    return step_.slots[slot].fate == Dies ? 0 : LayoutHash()(layout, slot + 1);
  }
  uint64_t hash(const State& state) const {
    uint64_t sum = 0;
    for (size_t slot = 0; slot < state.places.size(); ++slot) sum += hash(slot, state.places[slot].layout);
    return sum;
  }

  /// Returns where the value then is; nothing if the move is illegal or does not fit.
  std::optional<Place> move(Node& node, const Move& move) {
    Place& home = node.state.places[move.slot];
    if (home.layout == move.layout) return home;
    const MovePrice& price = prices_.of(move.slot, home.layout, move.layout);
    const auto addresses =
        price.needs.legal() ? node.state.l1.launch(price.needs, {&price.result, 1}, 0) : std::nullopt;
    if (!addresses) return std::nullopt;
    node.state.ns += price.ns;
    node.decision.moves.push_back(move);
    const Place copy{move.layout, addresses->front()};
    if (move.temporary) return copy;
    if (in_l1(home)) node.state.l1.release(home.address);
    return home = copy;
  }

  /// The starts that lacked room, each with one more value in DRAM.
  std::vector<Node> spill(const std::vector<Node>& starts) {
    std::vector<Node> spilled;
    for (const Node& start : starts) {
      size_t tried = 0;
      for (int64_t slot : step_.bystanders) {
        if (!start.pressed || !in_l1(start.state.places[slot]) || tried++ >= kSpillChoices) continue;
        Node node{start.state, start.decision};
        if (move(node, {slot, dram(slot)})) spilled.push_back(std::move(node));
      }
    }
    std::ranges::stable_sort(spilled, {}, [](const Node& node) { return node.state.ns; });
    std::unordered_set<uint64_t> seen;
    std::erase_if(spilled, [&](const Node& node) {
      uint64_t key = hash(node.state);
      for (const Read& read : read_) key = LayoutHash()(node.state.places[read.slot].layout, key);
      return seen.size() >= kSpillBeamWidth || !seen.insert(key).second;
    });
    return spilled;
  }

  /// Most promising first.
  std::vector<Arrival> arrivals(std::vector<Node>& starts) {
    std::vector<Arrival> all;
    for (Node& start : starts) {
      const std::vector<Place>& places = start.state.places;
      const uint64_t unchanged = hash(start.state);
      for (Layouts now : step_.fixed) {
        for (size_t i = 0; i < now.size(); ++i)
          if (step_.operands[i] >= 0) now[i] = places[step_.operands[i]].layout;
        for (const Choices* choices : step_.menu->readings(now)) {
          Arrival arrival{start.state.ns + fastest_ns(*choices), unchanged, &start, choices, false};
          for (const auto& [operand, slot] : read_) {
            const Layout& wanted = choices->front().operands[operand];
            if (wanted == now[operand]) continue;
            arrival.least_ns += prices_.of(slot, now[operand], wanted).ns;
            arrival.places += hash(slot, wanted) - hash(slot, now[operand]);
          }
          all.push_back(arrival);
          if (arrival.places != unchanged) all.push_back({arrival.least_ns, unchanged, &start, choices, true});
        }
      }
    }
    std::ranges::stable_sort(all, {}, &Arrival::least_ns);
    return all;
  }

  int64_t fastest_ns(const Choices& choices) {
    const auto [known, is_new] = fastest_.try_emplace(&choices);
    if (is_new) known->second = nanoseconds(std::ranges::min_element(choices, {}, &Choice::us)->us);
    return known->second;
  }

  /// Moves the operands and tries each choice. False if one that was worth trying had no room.
  bool arrive(const Arrival& arrival) {
    Node node{arrival.start->state, arrival.start->decision};
    Ints released;  // once the op has run
    int64_t viewed = 0;
    for (const auto& [operand, slot] : read_) {
      const Layout& wanted = arrival.choices->front().operands[operand];
      const bool dies = step_.slots[slot].fate == Dies;
      const bool temporary = arrival.temporary && !dies && wanted != node.state.places[slot].layout;
      const std::optional<Place> place = move(node, {slot, wanted, temporary});
      if (!place) return false;
      if (operand == 0) viewed = place->address;
      if ((dies || temporary) && in_l1(*place)) released.push_back(place->address);
    }
    bool roomy = true;
    for (const Choice& choice : *arrival.choices) roomy &= launch(node, choice, arrival.places, viewed, released);
    return roomy;
  }

  bool launch(const Node& node, const Choice& choice, uint64_t key, int64_t viewed, const Ints& released) {
    const int64_t ns = node.state.ns + nanoseconds(choice.us);
    if (ns > best_ns_ + slack_ns_) return true;
    for (size_t i = 0; i < step_.results; ++i) {
      if (step_.slots[first_result_ + i].fate == Leaves && choice.results[i].buffer == Buffer::L1) return true;
      key += hash(first_result_ + i, choice.results[i]);
      results_[i].layout = choice.results[i];
    }
    const auto known = end_of_.find(key);
    if (known != end_of_.end() && ends_[known->second].state.ns <= ns) return true;
    L1Allocator l1 = node.state.l1;
    const std::optional<Ints> addresses = l1.launch(choice.needs, results_, viewed);
    if (!addresses) return false;

    Node end{{ns, node.state.places, std::move(l1)}, {node.decision.parent, node.decision.moves, &choice}};
    for (int64_t address : released) end.state.l1.release(address);
    for (size_t i = 0; i < step_.results; ++i) {
      const Place& place = end.state.places.emplace_back(choice.results[i], (*addresses)[i]);
      if (step_.slots[first_result_ + i].fate == Dies && in_l1(place)) end.state.l1.release(place.address);
    }
    best_ns_ = std::min(best_ns_, ns);
    if (known != end_of_.end()) {
      ends_[known->second] = std::move(end);
    } else {
      end_of_[key] = ends_.size();
      ends_.push_back(std::move(end));
    }
    return true;
  }

  /// Whether moves would take `best` to the same places for less. They may lack room, so they count double if large.
  bool is_outdone(const State& state, const State& best) {
    int64_t ns = best.ns;
    for (size_t slot = 0; slot < state.places.size(); ++slot) {
      const Layout &from = best.places[slot].layout, &to = state.places[slot].layout;
      if (step_.slots[slot].fate == Dies || from == to) continue;
      const MovePrice& price = prices_.of(slot, from, to);
      ns += price.large ? 2 * price.ns : price.ns;
    }
    return ns < state.ns;
  }

  Outcome outcome() {
    Outcome outcome;
    if (ends_.empty()) return outcome;
    std::ranges::stable_sort(ends_, {}, [](const Node& node) { return node.state.ns; });
    std::vector<Node*> kept;
    std::unordered_map<uint64_t, size_t> with_result;
    for (Node& end : ends_) {
      if (kept.size() == kBeamWidth) break;
      if (is_outdone(end.state, ends_.front().state)) continue;
      if (with_result[LayoutHash()(end.decision.choice->results)]++ < kMostWithOneResult) kept.push_back(&end);
    }
    for (size_t slot = 0; slot < step_.slots.size(); ++slot)
      if (step_.slots[slot].fate != Dies &&
          std::ranges::any_of(kept, [&](Node* node) { return in_l1(node->state.places[slot]); }))
        outcome.slots.push_back(slot);
    outcome.ns = best_ns_;
    for (Node* node : kept) {
      State& state =
          outcome.beam.emplace_back(node->state.ns - best_ns_, std::vector<Place>(), std::move(node->state.l1));
      for (int64_t slot : outcome.slots) state.places.push_back(node->state.places[slot]);
      outcome.decisions.push_back(std::move(node->decision));
    }
    return outcome;
  }

  const Step& step_;
  const size_t first_result_;
  MovePrices prices_;
  std::vector<Read> read_;  // each movable value once
  Types results_;
  std::unordered_map<const Choices*, int64_t> fastest_;
  std::vector<Node> ends_;
  std::unordered_map<uint64_t, size_t> end_of_;  // by the hash of its places
  int64_t best_ns_ = kNever;
  int64_t slack_ns_ = 0;  // no layouts are worth more than a trip through DRAM
};

}  // namespace

Outcome advance(const Machine& machine, const Beam& beam, const Step& step) { return Stepper(machine, step).run(beam); }

}  // namespace tessel::search
