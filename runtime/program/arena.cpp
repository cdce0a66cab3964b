#include "runtime/program/arena.h"

#include <algorithm>
#include <map>

#include "runtime/program/schedule.h"

namespace tessel {
namespace {

using Region = ArenaPlan::Region;

constexpr int64_t kCacheLine = 64;
constexpr size_t kForever = -1;

class Planner {
 public:
  Planner(const Program& program, const Entry& entry)
      : program_(program), entry_(entry), last_use_(entry.values.size()), writable_(program.states.size()) {
    const auto& ops = entry.code.instructions;
    for (size_t i = 0; i < ops.size(); ++i)
      for (const auto* ids : {&ops[i].operands, &ops[i].results})
        for (ValueId id : *ids)
          if (id != kAbsent) last_use_[id] = i;
    for (ValueId id : entry.code.outputs) last_use_[id] = kForever;
  }

  std::optional<ArenaPlan> plan() {
    plan_.region_of.resize(entry_.values.size());
    for (int64_t i = 0; i < std::ssize(program_.states); ++i) plan_.regions.push_back({Region::kState, i});
    for (int64_t i = 0; i < std::ssize(entry_.code.inputs); ++i) define(entry_.code.inputs[i], {Region::kInput, i});
    for (ValueId id = 0; id < std::ssize(entry_.values); ++id)
      if (const auto weight = entry_.values[id].weight) define(id, {Region::kWeight, *weight});

    const std::vector<Step> steps = schedule(entry_.code);
    for (size_t i = 0; i < steps.size(); ++i)
      if (!place_results(steps[i], i)) return std::nullopt;
    for (ValueId id : entry_.code.outputs) {
      if (region(id).home == Region::kState) return std::nullopt;
      if (region(id).home == Region::kArena) region(id).home = Region::kOutput;
    }
    find_constants();
    assign_offsets();
    return std::move(plan_);
  }

 private:
  Region& region(ValueId id) { return plan_.regions[plan_.region_of[id]]; }

  void define(ValueId id, Region made) {
    const TensorType& type = entry_.values[id].type;
    made.bytes = type.elements() * element_bytes(type.dtype);
    plan_.regions.push_back(made);
    join(id, plan_.regions.size() - 1);
  }

  void join(ValueId id, size_t number) {
    plan_.region_of[id] = number;
    region(id).last = std::max(region(id).last, last_use_[id]);
  }

  bool place_results(const Step& step, size_t now) {
    const Instruction& op = *step.op;
    if (op.is(ops::load_state, ops::store_state)) {
      const size_t state = state_number(program_, op);
      writable_[state] = step.takes_state;
      if (op.is(ops::store_state)) return plan_.region_of[op.operands[0]] == state || plan_.regions[state].last <= now;
      join(op.results[0], state);
    } else if (reuses_operand(op, now)) {
      join(op.results[0], plan_.region_of[op.operands[0]]);
    } else {
      for (ValueId id : op.results) define(id, {.first = now});
    }
    return !op.body;
  }

  bool reuses_operand(const Instruction& op, size_t now) {
    if (!op.has(OpDef::kView) && !op.is(ops::update_slice)) return false;
    if (entry_.values[op.results[0]].type.dtype != entry_.values[op.operands[0]].type.dtype) return false;
    if (op.has(OpDef::kView)) return true;
    const Region& target = region(op.operands[0]);
    return (target.home == Region::kArena || (target.home == Region::kState && writable_[target.place])) &&
           target.last == now && &target != &region(op.operands[1]) && &target != &region(op.operands[2]);
  }

  void find_constants() {
    const auto& ops = entry_.code.instructions;
    for (Region& each : plan_.regions) each.constant = each.home == Region::kWeight || each.home == Region::kArena;
    for (const Instruction& op : ops)
      if (op.is(ops::update_slice)) region(op.results[0]).constant = false;
    const auto is_constant = [&](ValueId id) { return id == kAbsent || region(id).constant; };
    std::vector<bool> kept(plan_.regions.size());
    for (const Instruction& op : ops) {
      if (!op.results.empty() && std::ranges::all_of(op.operands, is_constant) &&
          std::ranges::all_of(op.results, is_constant))
        continue;
      for (ValueId id : op.results) region(id).constant = false;
      for (ValueId id : op.operands)
        if (id != kAbsent && region(id).constant) kept[plan_.region_of[id]] = true;
    }
    // Later runs skip the instructions that made these, so nothing may ever share their memory.
    for (size_t i = 0; i < kept.size(); ++i)
      if (kept[i] && plan_.regions[i].home == Region::kArena) plan_.regions[i].last = kForever;
  }

  /// First fit, in the order that regions are made. The lowest free memory is the likeliest to be in cache.
  void assign_offsets() {
    int64_t kept_bytes = 0;
    for (Region& each : plan_.regions)
      if (each.home == Region::kArena && each.last == kForever) {
        each.place = kept_bytes;
        kept_bytes += round_up(each.bytes, kCacheLine);
      }
    plan_.arena_bytes = kept_bytes;

    std::map<int64_t, const Region*> placed;  // by offset; the dead are dropped when they are met
    for (Region& each : plan_.regions) {
      if (each.home != Region::kArena || each.last == kForever || each.bytes == 0) continue;
      each.place = kept_bytes;
      for (auto other = placed.begin(); other != placed.end() && other->first < each.place + each.bytes;) {
        if (other->second->last < each.first) {
          other = placed.erase(other);
        } else {
          each.place = round_up(other->first + other->second->bytes, kCacheLine);
          ++other;
        }
      }
      placed[each.place] = &each;
      plan_.arena_bytes = std::max(plan_.arena_bytes, each.place + each.bytes);
    }
  }

  const Program& program_;
  const Entry& entry_;
  std::vector<size_t> last_use_;  // by value
  std::vector<bool> writable_;    // by state: its loaded value may be changed, as a store follows
  ArenaPlan plan_;                // the first regions are the states
};

}  // namespace

std::optional<ArenaPlan> plan_arena(const Program& program, const Entry& entry) {
  return Planner(program, entry).plan();
}

size_t state_number(const Program& program, const Instruction& op) {
  return std::ranges::find(program.states, op.attrs[attr::name], &State::name) - program.states.begin();
}

}  // namespace tessel
