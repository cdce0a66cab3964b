#include "frontend/node.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/text.h"
#include "frontend/inputs.h"
#include "frontend/scope.h"

namespace tessel::frontend {
namespace {

/// The most elements that import reads from one constant.
constexpr int64_t kMaxReadElements = 1 << 24;

/// The `--bind` flags for the inputs that `value` is computed from.
std::vector<std::string> bind_flags(Value value) {
  std::unordered_set<Value> seen{value};
  for (Values pending{value}; !pending.empty();) {
    const Op* op = pending.back().op();
    pending.pop_back();
    for (Value operand : op ? op->operands() : Values()) {
      if (operand && seen.insert(operand).second) pending.push_back(operand);
    }
  }
  const Function& function = value.block().function();
  std::vector<std::string> flags;
  for (size_t index = 0; index < function.input_names.size(); ++index) {
    if (seen.contains(function.body().arguments()[index])) {
      flags.push_back(shell_flag("--bind", function.input_names[index], "FILE.npy"));
    }
  }
  return flags;
}

Tensor single(Tensor tensor, size_t input) {
  require(tensor.elements() == 1, "input {} must hold one number, but is {}", input, tensor.type());
  return tensor;
}

}  // namespace

Values Items::tensors() const {
  Values tensors;
  for (const Item& item : *this) {
    require(static_cast<bool>(item.tensor), "expected a tensor, but found {}", item ? "a sequence" : "nothing");
    tensors.push_back(item.tensor);
  }
  return tensors;
}

Builder& Node::builder() const { return scope_.import().builder; }

Value Node::input(size_t index) const {
  require(static_cast<bool>(optional(index)), "input {} is missing or is not a tensor", index);
  return optional(index);
}

const Values& Node::sequence(size_t index) const {
  require(index < inputs_.size() && inputs_[index].sequence, "input {} is missing or is not a sequence", index);
  return *inputs_[index].sequence;
}

bool Node::is_constant(Value value) const { return scope_.import().constants.find(value) != nullptr; }

Tensor Node::constant(Value value) const {
  if (value.elements() == 0) return {value.dtype(), value.shape()};
  const Weight weight = scope_.import().constants.find(value);
  if (!weight) {
    fail("it needs at compile time a value that is only known at run time; make that constant with {}",
         fmt::join(bind_flags(value), " "));
  }
  require(value.elements() <= kMaxReadElements, "it needs the values of {} at compile time; the limit is {} elements",
          value.type(), kMaxReadElements);
  return read_weight(weight);
}

int64_t Node::constant_integer(size_t index) const { return single(constant(input(index)), index).ints().front(); }
double Node::constant_real(size_t index) const { return single(constant(input(index)), index).reals().front(); }

std::optional<Ints> Node::list(std::string_view attribute, size_t input) const {
  if (has(attribute)) return ints(attribute);
  return optional(input) ? std::optional(constant_ints(input)) : std::nullopt;
}

const AttributeValue* Node::find(std::string_view name) const {
  const auto found = def_.attributes.find(name);
  return found == def_.attributes.end() ? nullptr : scope_.resolve(found->second);
}

template <class T>
T Node::get(std::string_view name, std::optional<T> fallback) const {
  const AttributeValue* value = find(name);
  if (!value) {
    require(fallback.has_value(), "the attribute \"{}\" is missing", name);
    return *std::move(fallback);
  }
  require(std::holds_alternative<T>(*value), "the attribute \"{}\" has the wrong type", name);
  return std::get<T>(*value);
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) const { return get(name, fallback); }
double Node::real(std::string_view name, std::optional<double> fallback) const { return get(name, fallback); }
Ints Node::ints(std::string_view name, std::optional<Ints> fallback) const { return get(name, std::move(fallback)); }

int64_t Node::count(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t value = integer(name, fallback);
  require(value >= 1 && value <= INT32_MAX, "the attribute \"{}\" cannot be {}", name, value);
  return value;
}

std::string Node::text(std::string_view name, std::optional<std::string> fallback) const {
  return get(name, std::move(fallback));
}

std::vector<double> Node::reals(std::string_view name) const { return get(name, std::optional(std::vector<double>())); }

std::vector<std::string> Node::texts(std::string_view name) const {
  return get(name, std::optional(std::vector<std::string>()));
}

std::string Node::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  std::string chosen = text(name, std::string(*choices.begin()));
  if (!std::ranges::contains(choices, chosen)) {
    fail("the attribute \"{}\" is {}, which is none of {}", name, quote(chosen),
         fmt::join(choices.begin(), choices.end(), ", "));
  }
  return chosen;
}

DType Node::dtype(std::string_view name, std::optional<DType> fallback) const {
  if (fallback && integer(name, 0) == 0) return *fallback;
  const std::optional<DType> dtype = dtype_from_onnx(integer(name));
  require(dtype.has_value(), "the element type number {} is not supported", integer(name));
  return *dtype;
}

Value Node::tensor(std::string_view name) const { return constant_of(builder(), get<StoredTensor>(name, {})); }

int64_t Node::axis(int64_t rank, std::optional<int64_t> fallback) const {
  return normalize_axis(integer("axis", fallback), rank);
}

Items Node::run(std::string_view graph, const Items& arguments) const {
  return scope_.run_subgraph(*get<std::shared_ptr<const Graph>>(graph, {}), arguments);
}

}  // namespace tessel::frontend
