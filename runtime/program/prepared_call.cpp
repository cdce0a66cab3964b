#include "runtime/program/prepared_call.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/program/schedule.h"

namespace tessel {
namespace {

using enum PreparedCall::Kind;

struct Preparer {
  const Program& program;
  const Entry& entry;
  const Launcher& launcher;
  CallOptions options;

  std::vector<PreparedCall> calls_of(const std::vector<Step>& steps) const {
    std::vector<PreparedCall> calls;
    calls.reserve(steps.size());
    for (const Step& step : steps) {
      const bool is_idle = is_view(*step.op, entry) && in_arena(step.op->results[0]);
      if (!is_idle || !options.skips_idle_work) calls.push_back(call_of(step));
    }
    return calls;
  }

  PreparedCall call_of(const Step& step) const {
    const Instruction& op = *step.op;
    PreparedCall call{.op = &op, .kind = kind_of(op), .once = step.once, .takes_state = step.takes_state};
    call.released = outside_arena(step.last_uses);
    call.body = calls_of(step.body);
    if (call.kind == LoadState || call.kind == StoreState)
      call.state = std::ranges::find(program.states, op.attrs[attr::name], &State::name) - program.states.begin();
    if (call.kind != GeneratedKernel && call.kind != ReferenceKernel) return call;

    call.unplanned = outside_arena(op.results);
    call.may_reuse_operand = can_update_in_place(op, entry) && std::ranges::contains(step.last_uses, op.operands[0]);
    call.arguments = op.operands;
    call.arguments.resize(std::max<int64_t>(std::ssize(op.operands), op.def->max_operands), kAbsent);
    call.arguments.append_range(op.results);
    if (call.kind == GeneratedKernel) {
      call.launch = launcher.prepare(op);
      call.addresses.resize(call.arguments.size());
    } else {
      call.kernel = kernel_for(op);
      call.tensors.resize(call.arguments.size());
    }
    return call;
  }

  PreparedCall::Kind kind_of(const Instruction& op) const {
    if (op.body) return Loop;
    if (op.is(ops::kernel)) return GeneratedKernel;
    if (op.is(ops::load_state)) return LoadState;
    if (op.is(ops::store_state)) return StoreState;
    return is_view(op, entry) ? View : ReferenceKernel;
  }

  /// One that keeps what it derives from its weight, if the op has such a kernel.
  Kernel kernel_for(const Instruction& op) const {
    const OpSemantics& meaning = semantics(op.def);
    require(meaning.run != nullptr, "{} cannot run outside a kernel", op.name());
    return meaning.prepare && entry.values[op.operands[1]].weight ? meaning.prepare() : meaning.run;
  }

  bool in_arena(ValueId id) const { return options.uses_arena && entry.values[id].address; }

  std::vector<ValueId> outside_arena(const std::vector<ValueId>& ids) const {
    std::vector<ValueId> found;
    for (ValueId id : ids)
      if (!in_arena(id)) found.push_back(id);
    return found;
  }
};

}  // namespace

std::vector<PreparedCall> prepare_calls(const Program& program, const Entry& entry, const Launcher& launcher,
                                        CallOptions options) {
  std::vector<Step> steps = schedule(entry.code);
  if (options.skips_idle_work) mark_constant_steps(entry, steps);
  return Preparer{program, entry, launcher, options}.calls_of(steps);
}

}  // namespace tessel
