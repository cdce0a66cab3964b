#include "runtime/ops/op.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "runtime/core/convert.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

constexpr std::array kFamilies{
    add_structure_ops, add_elementwise_ops,     add_movement_ops,     add_indexing_ops,
    add_reduction_ops, add_matmul_ops,          add_window_ops,       add_norm_ops,
    add_attention_ops, add_device_transfer_ops, add_device_layer_ops, add_device_cache_ops,
};

std::vector<const TensorType*> types_of(TensorSpan tensors) {
  std::vector<const TensorType*> types;
  types.reserve(tensors.size());
  for (const Tensor& tensor : tensors) types.push_back(tensor ? &tensor.type() : nullptr);
  return types;
}

/// Runs `kernel` on the dtypes that its traits ask for, whatever those of `results` are.
void run_converting(const Kernel& kernel, const OpCall& call, const OpSemantics& def, TensorSpan operands,
                    TensorSpan results) {
  const bool any_f64 = std::ranges::any_of(operands, [](const Tensor& x) { return x && x.dtype() == DType::F64; });
  const auto seen_as = [&](DType dtype) {
    if (!call.has(OpDef::kWide)) return dtype;
    return any_f64 && is_float(dtype) ? DType::F64 : wide_dtype(dtype);
  };
  const Types types = def.infer(call, types_of(operands));
  Tensors inputs(operands.begin(), operands.end()), outputs(results.begin(), results.end());
  for (Tensor& input : inputs)
    if (input) input = input.to(seen_as(input.dtype()));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = stand_in(results[i], seen_as(types[i].dtype));
  kernel(call, inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) convert(outputs[i], results[i]);
}

/// What callers get in place of an op's own kernel, which therefore never has to fill nothing or to convert.
Kernel for_any_result(const OpSemantics& def, Kernel kernel) {
  return [&def, kernel = std::move(kernel)](const OpCall& call, TensorSpan operands, TensorSpan results) {
    if (!results.empty() && std::ranges::none_of(results, &Tensor::elements)) return;
    if (call.has(OpDef::kAnyResult)) return kernel(call, operands, results);
    const bool only_copies = call.has(OpDef::kMovesData) || call.is(ops::update_slice);
    if (only_copies && results[0].dtype() == operands[0].dtype()) return kernel(call, operands, results);
    run_converting(kernel, call, def, operands, results);
  };
}

std::vector<OpSemantics> make_registry() {
  std::vector<OpSemantics> ops;
  for (auto add_family : kFamilies) add_family(ops);
  std::ranges::sort(ops, {}, &OpSemantics::op);
  for (OpSemantics& def : ops) {
    if (def.run) def.run = for_any_result(def, std::move(def.run));
    if (def.prepare) def.prepare = [&def, prepare = def.prepare] { return for_any_result(def, prepare()); };
  }
  return ops;
}

void check_operand_count(OpType def, OperandTypes operands) {
  const bool variadic = def->max_operands == OpDef::kVariadic;
  const int64_t count = std::ssize(operands);
  require(count >= def->min_operands, "{} needs {} operands, but has {}", def, def->min_operands, count);
  require(variadic || count <= def->max_operands, "{} takes at most {} operands, but has {}", def, def->max_operands,
          count);
  for (int64_t i = 0; i < (variadic ? count : def->min_operands); ++i)
    require(operands[i] != nullptr, "operand {} of {} is missing", i + 1, def);
}

template <class T>
std::vector<T> padded_operands(OpType def, std::span<const T> operands) {
  std::vector<T> padded(std::max<int64_t>(std::ssize(operands), def->max_operands));
  std::ranges::copy(operands, padded.begin());
  return padded;
}

}  // namespace

std::string_view format_as(Fidelity fidelity) {
  return std::array{"lofi", "hifi2", "hifi3", "hifi4"}[static_cast<size_t>(fidelity)];
}

std::span<const OpSemantics> all_ops() {
  static const std::vector<OpSemantics> ops = make_registry();
  return ops;
}

const OpSemantics& semantics(OpType op) {
  static const auto by_op = [] {
    std::unordered_map<OpType, const OpSemantics*> all;
    for (const OpSemantics& each : all_ops()) all[each.op] = &each;
    return all;
  }();
  static const OpSemantics none{};
  const auto found = by_op.find(op);
  return found == by_op.end() ? none : *found->second;
}

OpType op_named(std::string_view name) {
  const auto found = std::ranges::lower_bound(all_ops(), name, {}, [](const OpSemantics& x) { return x.op->name; });
  require(found != all_ops().end() && found->op->name == name, "there is no op '{}'", name);
  return found->op;
}

Attribute::Attribute(const Key<OpType>& key, OpType value) : Attribute(key.name, value->name) {}

OpType Attributes::operator[](const Key<OpType>& key) const {
  return has(key) ? op_named((*this)[Key<std::string>(key.name)]) : OpType();
}

void check_attributes(const OpCall& call) {
  const auto declared = call.def->attributes | std::views::take_while([](auto& key) { return !key.name.empty(); });
  for (const Attribute& attribute : call.attrs) {
    const auto key = std::ranges::find(declared, attribute.name, &AttributeKey::name);
    if (key == declared.end() && attribute.name != attr::dtype.name) {
      const auto names = declared | std::views::transform(&AttributeKey::name);
      fail("{} has no attribute {:?}; it takes {}{}dtype", call.def, attribute.name, fmt::join(names, ", "),
           declared.empty() ? "only " : " and ");
    }
    call.attrs.check(key == declared.end() ? attr::dtype : *key);
  }
}

Types infer_types(const OpCall& call, OperandTypes operands) {
  check_operand_count(call.def, operands);
  check_attributes(call);
  const auto& infer = semantics(call.def).infer;
  require(infer || call.def->type_rule, "the type of {} cannot be inferred", call.def);
  const auto padded = padded_operands(call.def, operands);
  Types types = infer ? infer(call, padded) : call.def->type_rule(call, padded);
  for (TensorType& type : types) {
    check_shape(type.shape);
    type.layout = {};
    type.padding = {};
  }
  if (!types.empty() && call.attrs.has(attr::dtype)) types[0].dtype = call.attrs[attr::dtype];
  return types;
}

Tensors evaluate(const OpCall& call, TensorSpan operands) {
  require(semantics(call.def).run != nullptr, "{} cannot be evaluated on its own", call.name());
  Tensors results;
  for (TensorType& type : infer_types(call, types_of(operands))) {
    if (call.has(OpDef::kView) && type.dtype == operands[0].dtype()) return {operands[0].view(type.shape)};
    results.emplace_back(type.dtype, std::move(type.shape));
  }
  semantics(call.def).run(call, padded_operands(call.def, operands), results);
  return results;
}

}  // namespace tessel
