#include "compiler/cpu/plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/cpu/plan_checker.h"
#include "runtime/program/arena.h"

namespace tessel::cpu {
namespace {

/// The memory of one value, and of those that are views of it or update it in place.
struct Region {
  enum class Home : uint8_t {
    Arena,
    Pool,  // it is handed on: to the caller, to a state, or round a loop
    Input,
    Constant,  // a weight, or computed from weights in the first run and then kept
  };

  Home home = Home::Arena;
  int64_t bytes = 0;
  int64_t first = 0, last = 0;  // the times that it lives from and to; time counts ops, and the ends of loops
  Values values{};
};
using enum Region::Home;

bool keeps_dtype(const Op& op) { return op.result().dtype() == op.operand(0).dtype(); }

class Planner {
 public:
  explicit Planner(Function& function) : function_(function), region_of_(function.value_count()) {}

  void plan() {
    for (Value input : function_.body().arguments()) define(input, Input);
    find_lifetimes(function_.body());
    for (const auto& [update, time] : updates_) update_in_place(*update, time);
    assign_addresses();
  }

 private:
  Region& region(Value value) const { return *region_of_[value.id()]; }

  void define(Value value, Region::Home home) {
    join(value, regions_.emplace_back(home, value.elements() * element_bytes(value.dtype()), now_, now_));
  }

  void join(Value value, Region& shared) {
    region_of_[value.id()] = &shared;
    shared.values.push_back(value);
    value.address().reset();
  }

  void find_lifetimes(const Block& block) {
    for (const Op* op = block.first(); op; op = op->next()) {
      ++now_;
      for (Value operand : op->operands()) {
        if (!operand) continue;
        Region& read = region(operand);
        read.last = now_;
        if (read.home == Arena && op->is(ops::return_, ops::store_state, ops::for_)) read.home = Pool;
      }
      if (op->is(ops::for_)) find_lifetimes_in_loop(*op->body);
      if (op->is(ops::update_slice) && keeps_dtype(*op)) updates_.emplace_back(op, now_);
      if (op->has(OpDef::kView) && keeps_dtype(*op))
        join(op->result(), region(op->operand(0)));
      else
        for (Value result : op->results()) define(result, home_of_results(*op));
    }
  }

  void find_lifetimes_in_loop(const Block& body) {
    const int64_t start = now_;
    for (Value argument : body.arguments()) define(argument, Pool);
    find_lifetimes(body);
    ++now_;
    // What the body reads from outside is read again in the next iteration.
    for (Region& each : regions_)
      if (each.first < start && each.last > start) each.last = now_;
  }

  Region::Home home_of_results(const Op& op) const {
    if (op.is(ops::load_state, ops::for_)) return Pool;
    const auto is_constant = [&](Value operand) { return !operand || region(operand).home == Constant; };
    const bool runs_once = &op.block() == &function_.body() && std::ranges::all_of(op.operands(), is_constant);
    return op.weight || runs_once ? Constant : Arena;
  }

  /// If either region is in the pool, both go there, and the executor finds whether the buffer can be reused.
  void update_in_place(const Op& update, int64_t time) {
    Region &target = region(update.operand(0)), &result = region(update.result());
    if (target.home == Input || target.home == Constant || target.last != time) return;
    if (&target == &region(update.operand(1)) || &target == &region(update.operand(2))) return;
    if (result.home == Pool) target.home = Pool;
    target.last = result.last;
    for (Value value : std::exchange(result.values, {})) join(value, target);
  }

  /// First fit, in the order that regions are made. The lowest free memory is the likeliest to be in cache.
  void assign_addresses() const {
    std::map<int64_t, const Region*> placed;  // by address; the dead are dropped when they are met
    for (const Region& each : regions_) {
      if (each.home != Arena || each.values.empty()) continue;
      int64_t address = 0;
      for (auto other = placed.begin(); other != placed.end() && other->first < address + each.bytes;) {
        if (other->second->last < each.first) {
          other = placed.erase(other);
        } else {
          address = round_up(other->first + other->second->bytes, kArenaAlignment);
          ++other;
        }
      }
      if (address + each.bytes > kMaxElements) continue;  // a file cannot hold such an address
      if (each.bytes > 0) placed[address] = &each;
      for (Value value : each.values) value.address() = address;
    }
  }

  Function& function_;
  std::deque<Region> regions_;
  std::vector<Region*> region_of_;                      // by `Value::id`
  std::vector<std::pair<const Op*, int64_t>> updates_;  // each `update_slice`, with its time
  int64_t now_ = 0;
};

}  // namespace

void plan_memory(Module& module) {
  for (Function& function : module.entries) Planner(function).plan();
  check_plan(module);
}

}  // namespace tessel::cpu
