#include "runtime/ops/op.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

constexpr std::array kFamilies{
    add_structure_ops,       add_tile_ops,  //
    add_elementwise_ops,     add_movement_ops,     add_indexing_ops,     add_reduction_ops,
    add_matmul_ops,          add_window_ops,       add_norm_ops,         add_attention_ops,
    add_device_transfer_ops, add_device_layer_ops, add_device_cache_ops,
};

std::vector<const TensorType*> types_of(TensorSpan tensors) {
  std::vector<const TensorType*> types;
  types.reserve(tensors.size());
  for (const Tensor& tensor : tensors) types.push_back(tensor ? &tensor.type() : nullptr);
  return types;
}

/// Runs `kernel` on the dtypes that its traits ask for, whatever those of `results` are.
void run_converting(const Kernel& kernel, const OpCall& call, const OpDef& def, TensorSpan operands,
                    TensorSpan results) {
  const bool any_f64 = std::ranges::any_of(operands, [](const Tensor& x) { return x && x.dtype() == DType::F64; });
  const auto seen_as = [&](DType dtype) {
    if (!def.has(OpDef::kWide)) return dtype;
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
Kernel for_any_result(const OpDef& def, Kernel kernel) {
  return [&def, kernel = std::move(kernel)](const OpCall& call, TensorSpan operands, TensorSpan results) {
    if (!results.empty() && std::ranges::none_of(results, &Tensor::elements)) return;
    if (def.has(OpDef::kAnyResult)) return kernel(call, operands, results);
    run_converting(kernel, call, def, operands, results);
  };
}

std::vector<OpDef> make_registry() {
  std::vector<OpDef> ops;
  for (auto add_family : kFamilies) add_family(ops);
  std::ranges::sort(ops, {}, &OpDef::name);
  for (OpDef& def : ops) {
    if (def.run) def.run = for_any_result(def, std::move(def.run));
    if (def.prepare) def.prepare = [&def, prepare = def.prepare] { return for_any_result(def, prepare()); };
  }
  return ops;
}

void check_operand_count(const OpDef& def, OperandTypes operands) {
  const bool variadic = def.max_operands == OpDef::kVariadic;
  const int64_t count = std::ssize(operands);
  require(count >= def.min_operands, "{} needs {} operands, but has {}", def.name, def.min_operands, count);
  require(variadic || count <= def.max_operands, "{} takes at most {} operands, but has {}", def.name, def.max_operands,
          count);
  for (int64_t i = 0; i < (variadic ? count : def.min_operands); ++i)
    require(operands[i] != nullptr, "operand {} of {} is missing", i + 1, def.name);
}

template <class T>
std::vector<T> padded_operands(const OpDef& def, std::span<const T> operands) {
  std::vector<T> padded(std::max<int64_t>(std::ssize(operands), def.max_operands));
  std::ranges::copy(operands, padded.begin());
  return padded;
}

}  // namespace

std::string_view format_as(Fidelity fidelity) {
  return std::array{"lofi", "hifi2", "hifi3", "hifi4"}[static_cast<size_t>(fidelity)];
}

std::span<const OpDef> all_ops() {
  static const std::vector<OpDef> ops = make_registry();
  return ops;
}

const OpDef* find_op(std::string_view name) {
  const auto found = std::ranges::lower_bound(all_ops(), name, {}, &OpDef::name);
  return found != all_ops().end() && found->name == name ? &*found : nullptr;
}

const OpDef& op_def(std::string_view name) {
  const OpDef* def = find_op(name);
  require(def != nullptr, "there is no op '{}'", name);
  return *def;
}

Types infer_types(const OpCall& call, OperandTypes operands) {
  const OpDef& def = *call.def;
  require(def.infer != nullptr, "the type of {} cannot be inferred", def.name);
  check_operand_count(def, operands);
  Types types = def.infer(call, padded_operands(def, operands));
  for (TensorType& type : types) {
    check_shape(type.shape);
    type.layout = {};
    type.padding = {};
  }
  if (!types.empty() && call.attrs.has("dtype")) types[0].dtype = call.attrs.dtype("dtype");
  return types;
}

Tensors evaluate(const OpCall& call, TensorSpan operands) {
  require(call.def->run != nullptr, "{} cannot be evaluated on its own", call.name());
  Tensors results;
  for (TensorType& type : infer_types(call, types_of(operands))) {
    if (call.def->has(OpDef::kView) && type.dtype == operands[0].dtype()) return {operands[0].view(type.shape)};
    results.emplace_back(type.dtype, std::move(type.shape));
  }
  call.def->run(call, padded_operands(*call.def, operands), results);
  return results;
}

}  // namespace tessel
