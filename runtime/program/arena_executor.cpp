// Runs `cpu` programs. All is looked up and placed before the first run, so that a run is a walk over a list of calls.

#include <algorithm>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/pages.h"
#include "runtime/ops/describe.h"
#include "runtime/program/arena.h"
#include "runtime/program/buffer_pool.h"
#include "runtime/program/executor.h"
#include "runtime/program/launcher.h"

namespace tessel {
namespace {

using Region = ArenaPlan::Region;
using Memory = std::shared_ptr<std::byte>;

/// An instruction that has work to do, or whose results are observed.
struct Call {
  const Instruction* op = nullptr;
  bool once = false;
  std::vector<ValueId> values{};  // the operands, then the results
  Launcher::Launch launch{};      // of a generated kernel
  std::vector<std::byte*> addresses{};
  Kernel kernel{};  // of any other op that has work to do
  Tensors tensors{};
};

class BoundEntry {
 public:
  BoundEntry(const Program& program, const Entry& entry, ArenaPlan plan, const std::vector<Memory>& states,
             Launcher& launcher)
      : program_(program), entry_(entry), plan_(std::move(plan)), states_(states), launcher_(launcher) {}

  Tensors run(const Tensors& inputs, BufferPool& pool, const SessionOptions& options) {
    if (!arena_) bind(options);
    for (size_t i : moving_) {
      const Region& region = plan_.regions[i];
      if (region.home == Region::kOutput) {
        owners_[i] = pool.allocate(region.bytes);
        starts_[i] = static_cast<std::byte*>(owners_[i].get());
      } else {
        starts_[i] = region.home == Region::kInput ? inputs[region.place].data() : states_[region.place].get();
      }
    }
    for (Call& call : calls_) {
      if (call.once && has_run_ && !options.observer) continue;
      with_context([&] { return describe(*call.op); }, [&] { perform(call); });
      if (options.observer)
        for (ValueId id : call.op->results) options.observer(*call.op, id, copy_of(id));
      if (options.after_each) options.after_each(*call.op);
    }
    has_run_ = true;

    Tensors outputs;
    for (ValueId id : entry_.code.outputs) outputs.push_back(output(id, inputs));
    for (size_t i : moving_) owners_[i].reset();
    return outputs;
  }

 private:
  const TensorType& type_of(ValueId id) const { return entry_.values[id].type; }
  const Region& region_of(ValueId id) const { return plan_.regions[plan_.region_of[id]]; }
  std::byte* address_of(ValueId id) const { return starts_[plan_.region_of[id]]; }

  /// An observer may keep its tensor, and the arena's memory is used again.
  Tensor copy_of(ValueId id) const {
    Tensor copy(type_of(id).dtype, type_of(id).shape);
    std::copy_n(address_of(id), copy.bytes(), copy.data());
    return copy;
  }

  void bind(const SessionOptions& options) {
    arena_ = allocate_pages(plan_.arena_bytes);
    starts_.resize(plan_.regions.size());
    owners_.resize(plan_.regions.size());
    for (size_t i = 0; i < starts_.size(); ++i) {
      const Region& region = plan_.regions[i];
      if (region.home == Region::kArena)
        starts_[i] = arena_.get() + region.place;
      else if (region.home == Region::kWeight)
        starts_[i] = program_.weights[region.place].data.data();
      else
        moving_.push_back(i);
    }
    for (const Instruction& op : entry_.code.instructions) {
      const bool is_view = op.has(OpDef::kView) && &region_of(op.results[0]) == &region_of(op.operands[0]);
      if (!is_view && !op.is(ops::load_state))
        calls_.push_back(call_of(op));
      else if (options.observer)
        calls_.push_back({&op});
    }
  }

  Call call_of(const Instruction& op) const {
    Call call{&op, !op.results.empty() && region_of(op.results[0]).constant, op.operands};
    call.values.resize(std::max<int64_t>(std::ssize(op.operands), op.def->max_operands), kAbsent);
    call.values.append_range(op.results);
    if (op.is(ops::kernel)) {
      call.launch = launcher_.prepare(op);
      call.addresses.resize(call.values.size());
      return call;
    }
    call.tensors.resize(call.values.size());
    if (!op.is(ops::store_state)) {
      call.kernel = kernel_for(op, entry_);
      return call;
    }
    call.kernel = [&state = states_[state_number(program_, op)]](const OpCall&, auto operands, auto) {
      if (operands[0].data() != state.get()) std::memcpy(state.get(), operands[0].data(), operands[0].bytes());
    };
    return call;
  }

  void perform(Call& call) {
    if (call.launch.function) {
      std::ranges::transform(call.values, call.addresses.begin(), [&](ValueId id) { return address_of(id); });
      return launcher_.run(call.launch, call.addresses.data());
    }
    if (!call.kernel) return;
    for (size_t i = 0; i < call.values.size(); ++i)
      if (const ValueId id = call.values[i]; id != kAbsent && call.tensors[i].data() != address_of(id))
        call.tensors[i] = {type_of(id).dtype, type_of(id).shape, address_of(id), nullptr};
    const std::span<const Tensor> tensors = call.tensors;
    call.kernel(*call.op, tensors.first(tensors.size() - call.op->results.size()),
                tensors.last(call.op->results.size()));
  }

  Tensor output(ValueId id, const Tensors& inputs) const {
    const Region& region = region_of(id);
    const TensorType& type = type_of(id);
    if (region.home == Region::kOutput) return {type.dtype, type.shape, address_of(id), owners_[plan_.region_of[id]]};
    return (region.home == Region::kInput ? inputs[region.place] : program_.weights[region.place].data)
        .view(type.shape);
  }

  const Program& program_;
  const Entry& entry_;
  ArenaPlan plan_;
  const std::vector<Memory>& states_;
  Launcher& launcher_;

  Memory arena_;
  std::vector<std::byte*> starts_;             // by region
  std::vector<std::shared_ptr<void>> owners_;  // likewise, of outputs
  std::vector<size_t> moving_;                 // the regions that may be elsewhere in each run
  std::vector<Call> calls_;
  bool has_run_ = false;
};

class ArenaExecutor : public Executor {
 public:
  ArenaExecutor(const Program& program, const SessionOptions& options, std::vector<ArenaPlan> plans)
      : program_(program), options_(options), launcher_(program.machine_code), states_(program.states.size()) {
    for (size_t i = 0; i < plans.size(); ++i)
      entries_.emplace_back(program, program.entries[i], std::move(plans[i]), states_, launcher_);
  }

  Tensors run(size_t entry, const Tensors& inputs) override {
    for (size_t i = 0; i < states_.size(); ++i)
      if (const TensorType& type = program_.states[i].type; !states_[i])
        states_[i] = allocate_pages(type.elements() * element_bytes(type.dtype));
    return entries_[entry].run(inputs, *pool_, options_);
  }

  void reset_states() override { std::ranges::fill(states_, nullptr); }

 private:
  const Program& program_;
  const SessionOptions& options_;
  Launcher launcher_;
  std::vector<Memory> states_;
  std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();
  std::vector<BoundEntry> entries_;
};

}  // namespace

std::unique_ptr<Executor> make_arena_executor(const Program& program, const SessionOptions& options) {
  std::vector<ArenaPlan> plans;
  for (const Entry& entry : program.entries) {
    std::optional<ArenaPlan> plan = plan_arena(program, entry);
    if (!plan) return nullptr;
    plans.push_back(std::move(*plan));
  }
  return std::make_unique<ArenaExecutor>(program, options, std::move(plans));
}

}  // namespace tessel
