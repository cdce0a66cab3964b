#include "compiler/tenstorrent/layout/commit.h"

#include <algorithm>
#include <set>

#include "compiler/ir/builder.h"
#include "compiler/tenstorrent/plan/allocator.h"
#include "compiler/tenstorrent/plan/plan.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

struct Use {
  size_t position;  // of the op
  size_t operand;
};

struct Copy {
  Value value;
  Layout layout;
  int64_t address = 0;

  bool in_l1() const { return layout.buffer == Buffer::L1; }
};

/// A value of the graph as it was before any moves, and the copies of it that exist now.
struct LiveValue {
  Value value;
  std::vector<Use> uses;     // those still to come, the next one last
  std::vector<Copy> copies;  // moves start from the first
  bool spilled = false;

  const Copy* find(const Layout& layout) const {
    const auto found = std::ranges::find(copies, layout, &Copy::layout);
    return found == copies.end() ? nullptr : &*found;
  }
};

bool uses_l1(const Layouts& layouts) { return std::ranges::contains(layouts, Buffer::L1, &Layout::buffer); }

/// Walks the ops once, simulating TTNN's allocator.
class Committer {
 public:
  Committer(const Function& function, const Assignment& assignment, Candidates& candidates, double budget)
      : candidates_(candidates), l1_(candidates.device, budget), values_(function.value_count()) {
    for (Op* op : function.all_ops()) {
      if (!runs_on_device(*op)) continue;
      op->config = assignment.at(op)->config;  // all that an op within a loop needs
      if (&op->block() != &function.body()) continue;
      ops_.push_back(op);
      choices_.push_back(assignment.at(op));
    }
    for (Value argument : function.body().arguments()) define(argument, {argument, argument.layout()});
    for (size_t position = ops_.size(); position-- > 0;)
      for (size_t i = 0; i < ops_[position]->operands().size(); ++i)
        if (LiveValue* live = operand(*ops_[position], i)) live->uses.push_back({position, i});
  }

  /// Returns false if L1 became so full that not even a spill could run.
  bool commit_all() {
    for (; now_ < ops_.size(); ++now_) {
      read_spilled_operands_in_place();
      while (!would_launch())
        if (!spill_farthest() && !shrink_scratch() && !move_op_to_dram()) return false;
      launch(/*for_real=*/true);
    }
    return true;
  }

  Remarks remarks;

 private:
  Op& op() const { return *ops_[now_]; }
  const Choice& choice() const { return *choices_[now_]; }
  const Layout& wanted(Use use) const { return choices_[use.position]->operands[use.operand]; }

  /// Null for an absent or host operand.
  LiveValue* operand(const Op& user, size_t index) {
    const Value value = user.operand(index);
    return value && value.layout().on_device() ? &values_[value.id()] : nullptr;
  }

  void define(Value value, const Copy& copy) {
    values_[value.id()].value = value;
    values_[value.id()].copies = {copy};
  }

  /// Takes the choice with these operands and results, if there is one.
  bool switch_to(const Layouts& operands, const Layouts& results) {
    const std::vector<Choice>& choices = candidates_.of(op()).choices_for(operands);
    const auto found = std::ranges::find(choices, results, &Choice::results);
    if (found != choices.end()) choices_[now_] = &*found;
    return found != choices.end();
  }

  void read_spilled_operands_in_place() {
    for (size_t i = 0; i < choice().operands.size(); ++i) {
      const LiveValue* live = operand(op(), i);
      if (!live || !live->spilled || live->find(choice().operands[i])) continue;
      Layouts operands = choice().operands;
      operands[i] = interleaved(operands[i], Buffer::Dram);
      switch_to(operands, choice().results);
    }
  }

  /// Takes the next config that has the same layouts and less scratch, if there is one.
  bool shrink_scratch() {
    for (const Choice& other : candidates_.of(op()).choices_for(choice().operands)) {
      if (other.results != choice().results || other.needs.scratch_bytes >= choice().needs.scratch_bytes) continue;
      choices_[now_] = &other;
      return true;
    }
    return false;
  }

  /// First the results go to DRAM, and then the operands too.
  bool move_op_to_dram() {
    const Choice& in_dram = candidates_.of(op()).in_dram(op());
    if (!uses_l1(choice().operands) && !uses_l1(choice().results)) return false;
    if (uses_l1(choice().results)) remarks.push_back(describe(op()) + " writes to DRAM, as L1 has no room for it");
    if (!uses_l1(choice().results) || !switch_to(choice().operands, in_dram.results)) choices_[now_] = &in_dram;
    return true;
  }

  /// Spills a buffer that the op does not read, with all its views. False if there is none.
  bool spill_farthest() {
    std::set<int64_t> needed;
    for (size_t i = 0; i < choice().operands.size(); ++i) {
      const LiveValue* live = operand(op(), i);
      if (const Copy* copy = live ? live->find(choice().operands[i]) : nullptr) needed.insert(copy->address);
    }
    std::optional<std::pair<size_t, int64_t>> farthest;  // a last use, and an address
    for (int64_t id : in_l1_)
      for (const Copy& copy : values_[id].copies)
        if (copy.in_l1() && !needed.contains(copy.address))
          farthest = std::max(farthest, std::optional(std::pair(values_[id].uses.front().position, copy.address)));
    if (!farthest) return false;
    return std::ranges::all_of(std::set(in_l1_), [&](int64_t id) { return spill(values_[id], farthest->second); });
  }

  bool spill(LiveValue& live, int64_t address) {
    if (!std::ranges::contains(live.copies, address, &Copy::address)) return true;
    const Layout dram = interleaved(live.value.layout(), Buffer::Dram);
    if (!live.find(dram)) {
      if (!add_copy(live, dram, /*for_real=*/true)) return false;
      remarks.push_back(fmt::format("the result of {} is spilled to DRAM to make room for {}",
                                    describe(*live.value.op()), describe(op())));
    }
    std::erase_if(live.copies, [&](const Copy& copy) { return copy.address == address; });
    l1_.release(address);
    std::ranges::stable_partition(live.copies, [](const Copy& copy) { return !copy.in_l1(); });
    live.spilled = true;
    release_unneeded(live, /*for_real=*/true);
    return true;
  }

  bool add_copy(LiveValue& live, const Layout& layout, bool for_real) {
    const Copy source = live.copies.front();
    const TensorType from{live.value.dtype(), live.value.shape(), source.layout};
    const Types to{{from.dtype, from.shape, layout, live.value.type().padding}};
    const OpCall move{ops::move};
    const std::array operands{&from};
    const auto addresses = l1_.launch(judge({candidates_.device, move, operands, to, move.config}), to, 0);
    if (!addresses) return false;
    const Value moved = for_real ? Builder(op()).insert(move, {source.value}, to).result() : Value();
    live.copies.push_back({moved, layout, addresses->front()});
    return true;
  }

  /// Frees the L1 copies that no later use wants. The first copy stays while some use still needs a move from it.
  void release_unneeded(LiveValue& live, bool for_real) {
    const bool moves_ahead = std::ranges::any_of(live.uses, [&](Use use) { return !live.find(wanted(use)); });
    for (size_t i = live.copies.size(); i-- > (moves_ahead ? 1 : 0);) {
      const Copy& copy = live.copies[i];
      if (!copy.in_l1() || std::ranges::any_of(live.uses, [&](Use use) { return wanted(use) == copy.layout; }))
        continue;
      l1_.release(copy.address);
      live.copies.erase(live.copies.begin() + i);
    }
    if (!for_real) return;
    in_l1_.erase(live.value.id());
    if (std::ranges::any_of(live.copies, &Copy::in_l1)) in_l1_.insert(live.value.id());
  }

  bool would_launch() {
    const L1Allocator l1 = l1_;
    std::vector<std::pair<LiveValue*, std::vector<Copy>>> saved;
    for (size_t i = 0; i < op().operands().size(); ++i)
      if (LiveValue* live = operand(op(), i)) saved.emplace_back(live, live->copies);
    const bool launches = launch(/*for_real=*/false);
    l1_ = l1;
    for (auto& [live, copies] : saved) live->copies = std::move(copies);
    return launches;
  }

  /// Runs the op's moves and then the op. Only a real run changes the IR.
  bool launch(bool for_real) {
    std::vector<LiveValue*> operands;
    for (size_t i = 0; i < op().operands().size(); ++i) {
      LiveValue* live = operands.emplace_back(operand(op(), i));
      if (!live) continue;
      if (!live->find(choice().operands[i]) && !add_copy(*live, choice().operands[i], for_real)) return false;
      release_unneeded(*live, for_real);
    }
    Types results = CallTypes(op()).results;
    for (size_t i = 0; i < results.size(); ++i) results[i].layout = choice().results[i];
    const int64_t viewed = choice().needs.view ? operands[0]->find(choice().operands[0])->address : 0;
    const std::optional<Ints> addresses = l1_.launch(choice().needs, results, viewed);
    if (!addresses || !for_real) return addresses.has_value();

    op().config = choice().config;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!operands[i]) continue;
      op().set_operand(i, operands[i]->find(choice().operands[i])->value);
      operands[i]->uses.pop_back();
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const Value result = op().result(i);
      result.set_layout(results[i].layout);
      define(result, {result, results[i].layout, (*addresses)[i]});
      operands.push_back(&values_[result.id()]);
    }
    for (LiveValue* live : operands)
      if (live) release_unneeded(*live, for_real);
    return true;
  }

  Candidates& candidates_;
  L1Allocator l1_;
  std::vector<Op*> ops_;
  std::vector<const Choice*> choices_;
  size_t now_ = 0;
  std::vector<LiveValue> values_;  // by value id
  std::set<int64_t> in_l1_;        // the ids of those with a copy there
};

}  // namespace

void commit(Function& function, const Assignment& assignment, Candidates& candidates, Remarks& remarks) {
  auto succeeds = [&](const Assignment& choices, double budget) {
    Committer committer(function, choices, candidates, budget);
    const bool fits = committer.commit_all() && fits_in_l1(function, candidates.device);
    if (fits)
      remarks.append_range(committer.remarks);
    else
      remove_moves(function);
    return fits;
  };
  // A spill can make an earlier copy useless. The planner then frees that copy sooner, which shifts later addresses and
  // occasionally makes an op clash. A smaller budget leaves more room.
  for (const double budget : {0.95, 0.85, 0.6})
    if (succeeds(assignment, budget)) return;
  // The budget limits temporaries too, and `update_cache` needs one even when all its tensors are in DRAM.
  require(succeeds(assign_dram(function, candidates), 1), "no plan fits in the L1 of {}", candidates.device.name);
  remarks.push_back(fmt::format("every tensor of {:?} stays in DRAM, as no other plan fits in L1", function.name));
}

Assignment assign_dram(const Function& function, Candidates& candidates) {
  Assignment assignment;
  for (const Op* op : function.all_ops())
    if (runs_on_device(*op)) assignment[op] = &candidates.of(*op).in_dram(*op);
  return assignment;
}

void remove_moves(Function& function) {
  for (Op* op : function.all_ops()) {
    if (!op->is(ops::move)) continue;
    op->result().replace_uses_with(op->operand(0));
    op->erase();
  }
}

}  // namespace tessel
