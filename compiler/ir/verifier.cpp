#include "compiler/ir/verifier.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiler/ir/text.h"
#include "compiler/target.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

void expect_type(const TensorType& actual, const TensorType& expected, std::string_view what) {
  require(actual.dtype == expected.dtype && actual.shape == expected.shape, "{} is {}, but should be {}", what, actual,
          expected);
}

void expect_types(const Values& values, const Types& expected, std::string_view what) {
  require(values.size() == expected.size(), "expected {} of {}, not {}", expected.size(), what, values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    require(static_cast<bool>(values[i]), "{} is absent", what);
    expect_type(values[i].type(), expected[i], what);
  }
}

class Verifier {
 public:
  Verifier(const Module& module, const Function& function) : module_(module), visible_(function.value_count()) {}

  void check(const Block& block) {
    show(block.arguments(), true);
    for (Op* op = block.first(); op; op = op->next()) {
      with_context([&] { return describe(*op); }, [&] { check(*op); });
      show(op->results(), true);
      for (Value freed : op->frees) require(visible_[freed.id()], "{} frees an undefined value", op->name());
    }
    show(block.arguments(), false);
    for (Op* op = block.first(); op; op = op->next()) show(op->results(), false);
  }

 private:
  void show(const Values& values, bool visible) {
    for (Value value : values) visible_[value.id()] = visible;
  }

  void check(const Op& op) {
    for (Value operand : op.operands())
      require(!operand || visible_[operand.id()], "an operand is used before it is defined");
    verify_types(op);
    if (op.is(ops::load_state, ops::store_state)) check_state(op);
    check_stage(op);
    if (!op.body) return;
    const bool outer = std::exchange(in_kernel_, in_kernel_ || op.is(ops::kernel));
    check(*op.body);
    in_kernel_ = outer;
  }

  void check_stage(const Op& op) const {
    require(in_kernel_ || !op.def->type_rule, "this op exists only in the body of a kernel");
    if (lowered_) return target_of(module_.options).check_lowered(op);
    require(!op.has(OpDef::kDeviceOnly) && !op.touches_device(),
            "nothing runs on a device before the stage 'lower', but the module's stage is '{}'", module_.stage);
  }

  void check_state(const Op& op) const {
    auto state = std::ranges::find(module_.states, op.attrs[attr::name], &State::name);
    if (state == module_.states.end()) fail("there is no state {}", quote(op.attrs[attr::name]));
    expect_type((op.results().empty() ? op.operand(0) : op.result()).type(), state->type, "the state's value");
  }

  const Module& module_;
  const bool lowered_ = stage_number(module_.stage) >= stage_number("lower");
  std::vector<bool> visible_;
  bool in_kernel_ = false;
};

}  // namespace

void verify_types(const Op& op) {
  require(op.is(ops::return_) == !op.next(), "a block must end with its only return");
  require(op.is(ops::constant) == (op.weight != nullptr), "only a constant has a weight, and it needs one");
  require((op.is(ops::for_, ops::kernel)) == (op.body != nullptr), "loops and kernels, and nothing else, have a body");
  if (op.is(ops::return_)) {
    require(!std::ranges::contains(op.operands(), Value()), "a returned value is absent");
    return;
  }
  Types expected = op.weight ? Types{op.weight->type} : infer_types(op, op.operands());
  expect_types(op.results(), expected, "the result");
  if (!op.body) return;
  expect_types(op.body->results(), op.is(ops::for_) ? expected : Types(), "the body's result");
  if (op.is(ops::kernel))
    for (Value operand : op.operands()) expected.push_back(operand.type());
  expected.insert(expected.begin(), {DType::I64, {}});
  expect_types(op.body->arguments(), expected, "the body's argument");
}

Types infer_types(const OpCall& call, const Values& operands) {
  std::vector<const TensorType*> types;
  types.reserve(operands.size());
  for (Value operand : operands) types.push_back(operand ? &operand.type() : nullptr);
  return infer_types(call, OperandTypes(types));
}

void verify(const Module& module) {
  std::unordered_set<std::string_view> names;
  for (const Function& function : module.entries) {
    if (!names.insert(function.name).second) fail("two entries are named {}", quote(function.name));
    require(function.input_names.size() == function.body().arguments().size() &&
                function.output_names.size() == function.body().results().size(),
            "the entry {} must name each of its inputs and outputs", quote(function.name));
    Verifier(module, function).check(function.body());
  }
}

}  // namespace tessel
