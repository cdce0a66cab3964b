#include "runtime/program/executor.h"

#include <algorithm>
#include <utility>

#include "runtime/core/error.h"
#include "runtime/core/pages.h"
#include "runtime/ops/describe.h"
#include "runtime/program/arena.h"
#include "runtime/program/buffer_pool.h"
#include "runtime/program/prepared_call.h"

namespace tessel {
namespace {

using enum PreparedCall::Kind;
using Memory = std::shared_ptr<void>;

/// Where a value is. With neither a buffer nor a lender, it is in the arena.
struct Slot {
  std::byte* data = nullptr;
  Memory buffer{};                 // shared by its views, by a state, and by the tensors that were handed out
  const Tensor* lender = nullptr;  // an input or a weight

  static Slot owning(Memory buffer) { return {static_cast<std::byte*>(buffer.get()), std::move(buffer)}; }
  static Slot borrowing(const Tensor& tensor) { return {.data = tensor.data(), .lender = &tensor}; }
};

}  // namespace

struct Executor::Shared {
  const Program& program;
  SessionOptions options;
  std::unique_ptr<DeviceHook> device;
  Launcher launcher{program.machine_code};
  std::vector<Memory> states = std::vector<Memory>(program.states.size());  // null stands for zeros
  std::shared_ptr<BufferPool> pool = std::make_shared<BufferPool>();
};

class Executor::EntryRunner {
 public:
  EntryRunner(Shared& shared, const Entry& entry)
      : shared_(shared),
        options_(shared.options),
        device_(shared.device.get()),
        entry_(entry),
        slots_(entry.values.size()) {
    const bool uses_arena = !device_ && options_.plans_memory;
    if (uses_arena) arena_ = allocate_pages(arena_bytes(entry));
    for (size_t id = 0; id < slots_.size(); ++id) {
      const ValueInfo& value = entry.values[id];
      if (value.weight)
        slots_[id] = Slot::borrowing(shared.program.weights[*value.weight].data);
      else if (uses_arena && value.address)
        slots_[id].data = arena_.get() + *value.address;
    }
    calls_ = prepare_calls(shared.program, entry, shared.launcher,
                           {.uses_arena = uses_arena, .skips_idle_work = uses_arena && !options_.observer});
  }

  Tensors run(const Tensors& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) slots_[entry_.code.inputs[i]] = Slot::borrowing(inputs[i]);
    if (device_) device_->enter(entry_);
    run_calls(calls_);
    if (device_) device_->leave();
    if (!std::exchange(has_run_, true)) std::erase_if(calls_, [](const PreparedCall& call) { return call.once; });

    Tensors outputs;
    for (ValueId id : entry_.code.outputs) outputs.push_back(lasting_tensor(id));
    release(entry_.code.outputs);
    return outputs;
  }

 private:
  void run_calls(std::vector<PreparedCall>& calls) {
    for (PreparedCall& call : calls) {
      const Instruction& op = *call.op;
      with_context([&] { return describe(op); }, [&] { perform(call); });
      if (options_.observer)
        for (ValueId id : op.results) options_.observer(op, id, lasting_tensor(id));
      if (options_.after_each && (device_ || (call.kind != View && call.kind != LoadState))) options_.after_each(op);
      release(call.released);
      if (device_) device_->finish(op);
    }
  }

  void perform(PreparedCall& call) {
    const Instruction& op = *call.op;
    if (device_ && call.kind != Loop && !device_->launch(op)) return spoil_results(op);
    for (ValueId id : call.unplanned) slots_[id] = Slot::owning(buffer_for_result(call, id));
    switch (call.kind) {
      case GeneratedKernel:
        std::ranges::transform(call.arguments, call.addresses.begin(), [&](ValueId id) { return slots_[id].data; });
        return shared_.launcher.run(call.launch, call.addresses.data());
      case ReferenceKernel: return run_reference_kernel(call);
      case View: slots_[op.results[0]] = slots_[op.operands[0]]; return;
      case LoadState: return load_state(call);
      case StoreState: return store_state(call);
      case Loop: return run_loop(call);
    }
  }

  Memory buffer_for_result(const PreparedCall& call, ValueId id) {
    if (call.may_reuse_operand) {
      // Any other owner is a view, a state or a caller that still expects the old values.
      const Memory& target = slots_[call.op->operands[0]].buffer;
      if (target.use_count() == 1) return target;
    }
    // Nothing would reuse the memory of a value that is computed once, so it goes back to the system.
    return call.once ? allocate_pages(bytes_of(id)) : shared_.pool->allocate(bytes_of(id));
  }

  void run_reference_kernel(PreparedCall& call) {
    for (size_t i = 0; i < call.arguments.size(); ++i)
      if (const ValueId id = call.arguments[i]; id != kAbsent && call.tensors[i].data() != slots_[id].data)
        call.tensors[i] = tensor_of(id);
    const std::span<const Tensor> tensors = call.tensors;
    const auto results = tensors.last(call.op->results.size());
    const auto operands = tensors.first(tensors.size() - results.size());
    if (device_) return device_->compute(*call.op, call.kernel, operands, results);
    call.kernel(*call.op, operands, results);
  }

  void spoil_results(const Instruction& op) {
    for (ValueId id : op.results) {
      allocate(id);
      device_->spoil(tensor_of(id));
    }
  }

  void load_state(const PreparedCall& call) {
    const ValueId id = call.op->results[0];
    Memory& state = shared_.states[call.state];
    if (!state) state = allocate_pages(bytes_of(id));
    slots_[id] = Slot::owning(call.takes_state ? std::exchange(state, nullptr) : state);
  }

  void store_state(const PreparedCall& call) {
    const ValueId id = call.op->operands[0];
    shared_.states[call.state] = slots_[id].buffer ? slots_[id].buffer : copy_of(id);
  }

  void run_loop(PreparedCall& call) {
    const Instruction& loop = *call.op;
    const Sequence& body = *loop.body;
    const auto carried = std::span(body.inputs).subspan(1);
    const int64_t count = tensor_of(loop.operands[0]).ints().at(0);
    carry(std::span(loop.operands).subspan(1), carried);
    for (int64_t i = 0; i < count; ++i) {
      *reinterpret_cast<int64_t*>(allocate(body.inputs[0])) = i;
      run_calls(call.body);
      carry(body.outputs, carried);
      // A second owner of a carried value would keep the next iteration from updating it in place.
      for (const Instruction& op : body.instructions) release(op.results);
    }
    carry(carried, loop.results);
    release(body.inputs);
  }

  void carry(std::span<const ValueId> from, std::span<const ValueId> to) {
    std::vector<Slot> carried;
    for (ValueId id : from) carried.push_back(slots_[id]);
    for (size_t i = 0; i < to.size(); ++i) slots_[to[i]] = std::move(carried[i]);
    if (device_) device_->carry(from, to);
  }

  std::byte* allocate(ValueId id) {
    slots_[id] = Slot::owning(shared_.pool->allocate(bytes_of(id)));
    return slots_[id].data;
  }

  void release(std::span<const ValueId> ids) {
    for (ValueId id : ids) slots_[id].buffer.reset();
  }

  Memory copy_of(ValueId id) const {
    Memory copy = shared_.pool->allocate(bytes_of(id));
    std::copy_n(slots_[id].data, bytes_of(id), static_cast<std::byte*>(copy.get()));
    return copy;
  }

  /// Valid only while the value is live.
  Tensor tensor_of(ValueId id) const { return {type_of(id).dtype, type_of(id).shape, slots_[id].data, nullptr}; }

  /// One that a caller may keep. The arena's memory is used again, so what lies there is copied.
  Tensor lasting_tensor(ValueId id) const {
    const Slot& slot = slots_[id];
    if (slot.lender) return slot.lender->view(type_of(id).shape);
    const Memory buffer = slot.buffer ? slot.buffer : copy_of(id);
    return {type_of(id).dtype, type_of(id).shape, buffer.get(), buffer};
  }

  const TensorType& type_of(ValueId id) const { return entry_.values[id].type; }
  int64_t bytes_of(ValueId id) const { return type_of(id).elements() * element_bytes(type_of(id).dtype); }

  Shared& shared_;
  const SessionOptions& options_;
  DeviceHook* device_;
  const Entry& entry_;
  std::shared_ptr<std::byte> arena_;
  std::vector<Slot> slots_;  // by value
  std::vector<PreparedCall> calls_;
  bool has_run_ = false;
};

Executor::Executor(const Program& program, SessionOptions options, std::unique_ptr<DeviceHook> device)
    : shared_(std::make_unique<Shared>(program, std::move(options), std::move(device))),
      entries_(program.entries.size()) {}

Executor::~Executor() = default;

Tensors Executor::run(size_t entry, const Tensors& inputs) {
  if (!entries_[entry]) entries_[entry] = std::make_unique<EntryRunner>(*shared_, shared_->program.entries[entry]);
  return entries_[entry]->run(inputs);
}

void Executor::reset_states() { std::ranges::fill(shared_->states, nullptr); }

}  // namespace tessel
