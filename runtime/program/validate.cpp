#include "runtime/program/validate.h"

#include <algorithm>
#include <utility>

#include "runtime/core/error.h"
#include "runtime/core/instruction_set.h"
#include "runtime/device/device.h"
#include "runtime/ops/describe.h"
#include "runtime/program/arena.h"
#include "runtime/program/launcher.h"

namespace tessel {
namespace {

void require_type(const TensorType& actual, const TensorType& expected) {
  require(actual.dtype == expected.dtype && actual.shape == expected.shape, "a value is {} and should be {}", actual,
          expected);
}

class EntryValidator {
 public:
  EntryValidator(const Program& program, const Entry& entry)
      : program_(program), entry_(entry), status_(entry.values.size(), Status::Undefined) {}

  void check_entry() {
    require(entry_.input_names.size() == entry_.code.inputs.size() &&
                entry_.output_names.size() == entry_.code.outputs.size(),
            "the inputs and outputs do not have one name each");
    for (ValueId id = 0; id < std::ssize(entry_.values); ++id) {
      const ValueInfo& value = entry_.values[id];
      require(is_size(value.address.value_or(0)), "value {} has an impossible address", id);
      check_layout(value.type.layout);
      if (!value.weight) continue;
      require(std::cmp_less(static_cast<uint32_t>(*value.weight), program_.weights.size()), "weight {} does not exist",
              *value.weight);
      require_type(define(id), program_.weights[*value.weight].type);
    }
    if (program_.device.empty()) arena_bytes(entry_);
    check_sequence(entry_.code);
  }

 private:
  enum class Status : uint8_t { Undefined, Visible, OutOfScope };

  static bool is_size(int64_t bytes) { return bytes >= 0 && bytes <= kMaxElements; }

  void check_layout(const Layout& layout) const {
    require(!layout.on_device() || !program_.device.empty(), "a value is on a device, but the program names none");
    const bool has_shards =
        layout.shard[0] > 0 && layout.shard[1] > 0 && layout.cores > 0 && layout.cores <= layout.grid.cores();
    require(!layout.sharded() || has_shards, "a value has impossible shards");
  }

  Status& status(ValueId id) {
    require(id >= 0 && id < std::ssize(status_), "value {} does not exist", id);
    return status_[id];
  }

  const TensorType& define(ValueId id) {
    require(std::exchange(status(id), Status::Visible) == Status::Undefined, "value {} is defined twice", id);
    return entry_.values[id].type;
  }

  const TensorType& use(ValueId id) {
    require(status(id) == Status::Visible, "value {} is used where it is not defined", id);
    return entry_.values[id].type;
  }

  void check_sequence(const Sequence& code) {
    for (ValueId id : code.inputs) define(id);
    for (const Instruction& op : code.instructions)
      with_context([&] { return describe(op); }, [&] { check_instruction(op); });
    for (ValueId id : code.outputs) use(id);

    for (ValueId id : code.inputs) status(id) = Status::OutOfScope;
    for (const Instruction& op : code.instructions)
      for (ValueId id : op.results) status(id) = Status::OutOfScope;
  }

  void check_instruction(const Instruction& op) {
    require(!op.is(ops::constant) && !op.is(ops::return_), "this is not an instruction");
    require(op.is(ops::for_) == op.body.has_value(), "a loop, and nothing else, has a body");
    require(is_size(op.cost.scratch_bytes) && is_size(op.cost.temporary_bytes), "its scratch space is impossible");

    std::vector<const TensorType*> operands;
    for (ValueId id : op.operands) operands.push_back(id == kAbsent ? nullptr : &use(id));
    require(op.def->max_operands != OpDef::kVariadic || !std::ranges::count(op.operands, kAbsent),
            "an operand is missing");
    const Types results = infer_types(op, operands);
    require(results.size() == op.results.size(), "it should have {} results", results.size());

    if (op.body) check_loop(op, results);
    if (op.is(ops::load_state)) require_type(results[0], state_of(op).type);
    if (op.is(ops::store_state)) require_type(*operands[0], state_of(op).type);
    for (size_t i = 0; i < results.size(); ++i) require_type(define(op.results[i]), results[i]);
    for (ValueId id : op.frees) use(id);
    if (program_.device.empty()) check_addresses(op, entry_);
    if (op.is(ops::kernel)) check_kernel(op);
  }

  void check_kernel(const Instruction& op) const {
    require(find_instruction_set(program_.machine_code.instruction_set) != nullptr, "its instruction set is unknown");
    require(op.attrs[attr::checksum] == kernel_checksum(op, entry_, code_hash_), "it does not match its machine code");
  }

  void check_loop(const Instruction& loop, const Types& carried) {
    const Sequence& body = *loop.body;
    check_sequence(body);
    require(body.inputs.size() == carried.size() + 1 && body.outputs.size() == carried.size(),
            "its body does not take and return the carried values");
    require_type(entry_.values[body.inputs[0]].type, {DType::I64, {}});
    for (size_t i = 0; i < carried.size(); ++i)
      for (ValueId id : {loop.operands[i + 1], body.inputs[i + 1], body.outputs[i]})
        require_type(entry_.values[id].type, carried[i]);
  }

  const State& state_of(const Instruction& op) const {
    const auto state = std::ranges::find(program_.states, op.attrs[attr::name], &State::name);
    require(state != program_.states.end(), "there is no state {:?}", op.attrs[attr::name]);
    return *state;
  }

  const Program& program_;
  const Entry& entry_;
  const uint64_t code_hash_ = hash_of(program_.machine_code);
  std::vector<Status> status_;
};

}  // namespace

void validate(const Program& program) {
  require(!program.entries.empty(), "there is no entry");
  if (!program.device.empty()) parse_device(program.device);
  for (const Entry& entry : program.entries) EntryValidator(program, entry).check_entry();
}

}  // namespace tessel
