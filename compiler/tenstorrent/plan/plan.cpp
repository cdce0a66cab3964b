#include "compiler/tenstorrent/plan/plan.h"

#include "compiler/tenstorrent/cost/estimate.h"
#include "compiler/tenstorrent/ops/call_types.h"
#include "compiler/tenstorrent/plan/allocator.h"
#include "compiler/tenstorrent/plan/checker.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

void forget_plan(const Function& function) {
  for (Op* op : function.all_ops()) {
    op->frees.clear();
    op->attrs.erase(attr::view);
    op->cost.scratch_bytes = op->cost.temporary_bytes = 0;
    for (Value result : op->results()) result.address().reset();
  }
}

class Planner {
 public:
  Planner(const Function& function, const Device& device) : device_(device), buffers_(function.value_count()) {}

  /// Returns the first op that would not launch, or null if all do.
  const Op* plan(const Function& function) {
    forget_plan(function);
    scan(function.body());
    for (Op* op : function.all_ops())
      for (Value result : op->results())
        if (const Life& life = buffers_[owner(result).id()]; !life.kept) life.last_use->frees.push_back(result);
    return place(function);
  }

 private:
  /// Of a buffer, kept with the value that allocates it.
  struct Life {
    Value viewed;  // set instead for a view
    Op* last_use = nullptr;
    bool kept = false;  // it outlives the entry's code, or a loop decides how long it lives
  };

  Value owner(Value value) const { return buffers_[value.id()].viewed ? buffers_[value.id()].viewed : value; }

  /// Finds the views and the last uses. A use within a loop counts as one by the loop.
  void scan(const Block& block) {
    for (Value argument : block.arguments()) buffers_[argument.id()].kept = true;
    for (Op* op = block.first(); op; op = op->next()) {
      enclosing_.push_back(op);
      const bool hands_on = op->body || op->is(ops::return_, ops::store_state);
      for (Value operand : op->operands())
        if (operand) use(owner(operand), hands_on);
      if (op->body) scan(*op->body);
      enclosing_.pop_back();

      const bool view = annotate(*op);
      for (Value result : op->results()) {
        const bool kept = op->body || op->is(ops::constant, ops::load_state);
        buffers_[result.id()] = {view ? owner(op->operand(0)) : Value(), op, kept};
      }
    }
  }

  void use(Value buffer, bool hands_on) {
    Life& life = buffers_[buffer.id()];
    life.kept |= hands_on;
    for (Op* user : enclosing_)
      if (&user->block() == &buffer.block()) life.last_use = user;
  }

  /// Records what the op needs, and returns whether it is a view.
  bool annotate(Op& op) const {
    if (!runs_on_device(op) || op.is(ops::return_)) return false;
    const Verdict verdict = judge(op, device_);
    if (!verdict.legal()) fail("{} cannot run on {}: {}", describe(op), device_.name, verdict.broken_rule);
    op.cost.scratch_bytes = verdict.scratch_bytes;
    op.cost.temporary_bytes = verdict.temporary_bytes;
    if (verdict.view) op.attrs.set({attr::view, 1});
    return verdict.view;
  }

  const Op* place(const Function& function) const {
    L1Allocator l1(device_);
    for (Op* op : function.all_ops()) {
      if (!runs_on_device(*op)) continue;
      const Verdict needs{{}, op->cost.scratch_bytes, op->cost.temporary_bytes, op->attrs[attr::view]};
      const int64_t viewed = needs.view ? op->operand(0).address().value_or(0) : 0;
      const std::optional<Ints> addresses = l1.launch(needs, CallTypes(*op).results, viewed);
      if (!addresses) return op;
      for (size_t i = 0; i < addresses->size(); ++i)
        if (op->result(i).layout().buffer == Buffer::L1) op->result(i).address() = (*addresses)[i];
      for (Value freed : op->frees)
        if (freed.address()) l1.release(*freed.address());
    }
    return nullptr;
  }

  const Device& device_;
  std::vector<Life> buffers_;
  std::vector<Op*> enclosing_;  // the op being scanned, after the loops around it
};

}  // namespace

bool fits_in_l1(Function& function, const Device& device) {
  const bool fits = Planner(function, device).plan(function) == nullptr;
  forget_plan(function);
  return fits;
}

void plan_memory(Module& module) {
  const Device device = find_device(module.options.target, module.options.device);
  for (Function& function : module.entries) {
    if (const Op* op = Planner(function, device).plan(function))
      fail("{} does not fit in L1 beside the tensors that are live there; move some of them to DRAM", describe(*op));
  }
  check_plan(module);
  record_estimates(module);
}

}  // namespace tessel
