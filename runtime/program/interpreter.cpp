// Runs any program, and holds a device program to its precision, its memory plan and its tile padding.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "runtime/core/convert.h"
#include "runtime/core/error.h"
#include "runtime/ops/describe.h"
#include "runtime/program/buffer_pool.h"
#include "runtime/program/card_arithmetic.h"
#include "runtime/program/device_memory.h"
#include "runtime/program/executor.h"
#include "runtime/program/launcher.h"
#include "runtime/program/padding_replay.h"
#include "runtime/program/schedule.h"

namespace tessel {
namespace {

/// A value while it is live.
struct Slot {
  Tensor tensor;
  std::weak_ptr<void> buffer{};  // empty unless it comes from the pool

  bool sole_owner() const { return buffer.use_count() == 1; }
};

class Interpreter : public Executor {
 public:
  Interpreter(const Program& program, const SessionOptions& options)
      : program_(program), options_(options), launcher_(program.machine_code) {
    if (!program_.device.empty()) device_ = parse_device(program_.device);
    for (const Entry& entry : program_.entries) schedules_.push_back(schedule(entry.code));
  }

  Tensors run(size_t entry, const Tensors& inputs) override {
    enter(program_.entries[entry], inputs);
    run_steps(schedules_[entry]);

    Tensors outputs;
    for (ValueId id : entry_->code.outputs) {
      memory_->require_intact(id);
      outputs.push_back(slots_[id].tensor);
    }
    slots_.clear();
    return outputs;
  }

  void reset_states() override { states_.clear(); }

 private:
  /// What passes from one iteration of a loop to the next.
  using Carried = std::vector<std::pair<Slot, DeviceMemory::Handle>>;

  void enter(const Entry& entry, const Tensors& inputs) {
    entry_ = &entry;
    memory_.emplace(device_, entry);
    padding_ = {};
    slots_.assign(entry.values.size(), {});
    for (size_t id = 0; id < slots_.size(); ++id)
      if (const auto weight = entry.values[id].weight) slots_[id] = {program_.weights[*weight].data};
    for (size_t i = 0; i < inputs.size(); ++i) slots_[entry.code.inputs[i]] = {inputs[i]};
  }

  void run_steps(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      const Instruction& op = *step.op;
      with_context([&] { return describe(op); }, [&] { run_step(step); });
      if (options_.observer)
        for (ValueId id : op.results) options_.observer(op, id, slots_[id].tensor);
      if (options_.after_each) options_.after_each(op);
      for (ValueId id : step.last_uses) slots_[id] = {};
      memory_->free_after(op);
    }
  }

  void run_step(const Step& step) {
    const Instruction& op = *step.op;
    if (op.body) {
      run_loop(step);
      return;
    }
    memory_->launch(op);
    if (!program_.device.empty() && program_.plans_padding && !track_padding(padding_, op, entry_->values).empty()) {
      for (ValueId id : op.results) slots_[id] = filled_with_nan(type_of(id));
    } else if (op.is(ops::load_state)) {
      slots_[op.results[0]] = load_state(step);
    } else if (op.is(ops::store_state)) {
      states_[op.attrs[attr::name]] = owned(slots_[op.operands[0]]);
    } else if (op.has(OpDef::kView) && keeps_dtype(op)) {
      const Slot& source = slots_[op.operands[0]];
      slots_[op.results[0]] = {source.tensor.view(type_of(op.results[0]).shape), source.buffer};
    } else {
      run_kernel(step);
    }
  }

  void run_kernel(const Step& step) {
    const Instruction& op = *step.op;
    const bool in_place = op.is(ops::update_slice) && keeps_dtype(op) && slots_[op.operands[0]].sole_owner() &&
                          std::ranges::count(step.last_uses, op.operands[0]) == 1 &&
                          std::ranges::count(op.operands, op.operands[0]) == 1;
    Tensors results;
    for (ValueId id : op.results) {
      slots_[id] = in_place ? slots_[op.operands[0]] : allocate(type_of(id));
      results.push_back(slots_[id].tensor);
    }
    Tensors operands(std::max<int64_t>(std::ssize(op.operands), op.def->max_operands));
    for (size_t i = 0; i < op.operands.size(); ++i)
      if (op.operands[i] != kAbsent) operands[i] = slots_[op.operands[i]].tensor;
    if (op.is(ops::kernel)) {
      std::vector<std::byte*> addresses;
      for (const Tensor& operand : operands) addresses.push_back(operand.data());
      addresses.push_back(results[0].data());
      return launcher_.run(launcher_.prepare(op), addresses.data());
    }
    Kernel& kernel = kernels_[&op];
    if (!kernel) kernel = kernel_for(op, *entry_);
    if (type_of(op.results[0]).layout.on_device()) return run_as_card(op, kernel, operands, results);
    kernel(op, operands, results);
  }

  void run_loop(const Step& step) {
    const Instruction& loop = *step.op;
    const Sequence& body = *loop.body;
    const int64_t count = slots_[loop.operands[0]].tensor.ints().at(0);
    Carried carried = collect(std::span(loop.operands).subspan(1));
    for (int64_t i = 0; i < count; ++i) {
      slots_[body.inputs[0]] = {Tensor::from_ints(DType::I64, {}, {&i, 1})};
      hand_over(std::move(carried), std::span(body.inputs).subspan(1));
      run_steps(step.body);
      carried = collect(body.outputs);
      // A second owner of a carried value would keep the next iteration from updating it in place.
      for (const Instruction& op : body.instructions)
        for (ValueId id : op.results) slots_[id] = {};
    }
    hand_over(std::move(carried), loop.results);
  }

  Carried collect(std::span<const ValueId> ids) {
    Carried carried;
    for (ValueId id : ids) carried.emplace_back(slots_[id], (*memory_)[id]);
    return carried;
  }

  void hand_over(Carried carried, std::span<const ValueId> ids) {
    for (size_t i = 0; i < ids.size(); ++i) std::tie(slots_[ids[i]], (*memory_)[ids[i]]) = std::move(carried[i]);
  }

  Slot load_state(const Step& step) {
    Slot& state = states_[step.op->attrs[attr::name]];
    if (!state.tensor) {
      state = allocate(type_of(step.op->results[0]));
      std::memset(state.tensor.data(), 0, state.tensor.bytes());
    }
    return step.takes_state ? std::exchange(state, {}) : state;
  }

  /// A state must not share the memory of an input, which its caller may change.
  Slot owned(const Slot& slot) {
    if (!slot.buffer.expired()) return slot;
    Slot copy = allocate(slot.tensor.type());
    std::memcpy(copy.tensor.data(), slot.tensor.data(), slot.tensor.bytes());
    return copy;
  }

  /// What a kernel makes of padding that is not as it needs.
  Slot filled_with_nan(const TensorType& type) {
    Slot slot = allocate(type);
    convert(evaluate({ops::broadcast, {{attr::shape, type.shape}}}, {{Tensor::scalar(DType::F32, NAN)}})[0],
            slot.tensor);
    return slot;
  }

  Slot allocate(const TensorType& type) {
    const auto buffer = pool_->allocate(type.elements() * element_bytes(type.dtype));
    return {Tensor(type.dtype, type.shape, buffer.get(), buffer), buffer};
  }

  const TensorType& type_of(ValueId id) const { return entry_->values[id].type; }
  bool keeps_dtype(const Instruction& op) const {
    return type_of(op.results[0]).dtype == type_of(op.operands[0]).dtype;
  }

  const Program& program_;
  const SessionOptions& options_;
  Launcher launcher_;
  Device device_;
  std::vector<std::vector<Step>> schedules_;  // one for each entry
  std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();
  std::map<const Instruction*, Kernel> kernels_;
  std::map<std::string_view, Slot> states_;

  // Of the call in progress.
  const Entry* entry_ = nullptr;
  std::vector<Slot> slots_;
  std::optional<DeviceMemory> memory_;
  PaddingTracker padding_;
};

}  // namespace

std::unique_ptr<Executor> make_interpreter(const Program& program, const SessionOptions& options) {
  return std::make_unique<Interpreter>(program, options);
}

}  // namespace tessel
