#include "compiler/lower/precision.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/lower/device_forms.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

constexpr int64_t kMostLayersBetweenNorms = 3;

DType parse_choice(std::string_view what, std::string_view name, std::initializer_list<DType> choices) {
  const std::optional<DType> dtype = parse_dtype(name);
  require(dtype && std::ranges::count(choices, *dtype) != 0, "a device cannot hold its {} as '{}'", what, name);
  return *dtype;
}

Fidelity parse_fidelity(std::string_view name) {
  for (Fidelity fidelity : {Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi3, Fidelity::HiFi4})
    if (format_as(fidelity) == name) return fidelity;
  fail("there is no fidelity '{}'; choose lofi, hifi2, hifi3 or hifi4", name);
}

/// The matrix engine multiplies no more than TF32, so products and the ops built on them never keep f32.
bool can_keep_f32(const Op& op) {
  return op.def->has(OpDef::kElementwise) || moves_data(op) || is_reduction(op) || is_gather(op) || op.is("cumsum");
}

bool magnifies_rounding(const Op& op) {
  if (is_any(op, {"sin", "cos", "tan", "floor", "ceil", "round", "mod", "fmod"})) return true;
  return op.def->has(OpDef::kElementwise) && !is_float(op.result().dtype());
}

}  // namespace

Precision choose_precision(const Options& options, const Device& device) {
  const DType weights = parse_choice("weights", options.weights.empty() ? "bf16" : options.weights,
                                     {DType::BF16, DType::BFP8, DType::BFP4});
  const DType activations = parse_choice("activations", options.activations, {DType::BF16, DType::BFP8});
  const auto config = [&](Fidelity fidelity, bool f32_accumulation) {
    // Wormhole has a hardware fault at HiFi4 with f32 accumulation.
    const bool faulty = device.arch == "wormhole_b0" && fidelity == Fidelity::HiFi4 && f32_accumulation;
    return ComputeConfig{faulty ? Fidelity::HiFi3 : fidelity, f32_accumulation};
  };
  const auto chosen = [&](Fidelity fallback) {
    return config(options.fidelity.empty() ? fallback : parse_fidelity(options.fidelity), false);
  };
  return {.weights = weights,
          .activations = activations,
          .weighted = chosen(weights == DType::BFP4 ? Fidelity::LoFi : Fidelity::HiFi2),
          .compounding = chosen(weights == DType::BF16 ? Fidelity::HiFi3 : weights == DType::BFP8 ? Fidelity::HiFi2 : Fidelity::LoFi),
          .products = chosen(Fidelity::HiFi2),
          .statistics = config(Fidelity::HiFi4, true),
 .compensates = options.fidelity.empty() && weights == DType::BF16,
 .overrides = parse_overrides(options.overrides)};
}

DType Precision::weights_of(const Op& layer) const { return pins_for(layer, overrides).weights.value_or(weights); }
DType Precision::result_of(const Op& layer) const { return pins_for(layer, overrides).dtype.value_or(activations); }

std::unordered_set<const Op*> find_compounding_layers(const Block& block) {
  const std::vector<Op*> ops = block.ops();
  const auto is_norm = [](const Op* op) { return is_any(*op, {"layer_norm", "rms_norm"}); };
  const auto is_layer = [](const Op* op) { return is_any(*op, {"linear", "conv2d"}); };
  // The most layers on a path from a norm up to each op, and from it to the next norm; both count the op.
  std::unordered_map<const Op*, int64_t> before, after;
  for (const Op* op : ops)
    for (Value x : is_norm(op) ? Values() : op->operands())
      before[op] = std::max(before[op], (x ? before[x.op()] : 0) + is_layer(op));
  for (const Op* op : ops | std::views::reverse)
    for (Value result : is_norm(op) ? Values() : op->results())
      for (const Op* user : result.users()) after[op] = std::max(after[op], after[user] + is_layer(op));

  const int64_t longest_safe = std::ranges::any_of(ops, is_norm) ? kMostLayersBetweenNorms : 0;
  std::unordered_set<const Op*> layers;
  for (const Op* op : ops)
    if (is_layer(op) && before[op] + after[op] - 1 > longest_safe) layers.insert(op);
  return layers;
}

std::unordered_set<Value> find_exact_floats(const Block& block) {
  const std::vector<Op*> ops = block.ops();
  std::unordered_set<Value> wanted;
  for (const Op* op : ops | std::views::reverse)
    if (can_keep_f32(*op) && (magnifies_rounding(*op) || wanted.contains(op->result())))
      wanted.insert(op->operands().begin(), op->operands().end());

  std::unordered_set<Value> exact;
  const auto add = [&](Value value) {
    if (is_float(value.dtype()) && value.dtype() != DType::BF16) exact.insert(value);
  };
  for (Value input : block.arguments())
    if (wanted.contains(input)) add(input);
  for (const Op* op : ops) {
    if (!can_keep_f32(*op) && !op->weight) continue;
    // Rows of a stored table are the first activations of a text model.
    if (is_gather(*op) && op->operand(0).weight() && !wanted.contains(op->result())) continue;
    if (std::ranges::all_of(op->operands(), [&](Value x) { return !is_float(x.dtype()) || exact.contains(x); }))
      add(op->result());
  }
  return exact;
}

}  // namespace tessel
