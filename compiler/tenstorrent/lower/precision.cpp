#include "compiler/tenstorrent/lower/precision.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/ops/legality.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

constexpr int64_t kMostLayersBetweenNorms = 3;
/// HiFi2 drops the last bit of a bf16 activation, which takes 2^-8 / (2 ln 2) of it on average.
constexpr double kHiFi2Compensation = 1.0028;
/// The matrix engine cuts an f32 activation to 10 bits after the first, and a weight to 9, which takes 0.106% of their
/// product on average. This is the most that is cut off again from a weight that has no more bits than that.
constexpr double kF32Compensation = 1 + 0x1p-10;

DType parse_choice(std::string_view what, std::string_view name, std::initializer_list<DType> choices) {
  const std::optional<DType> dtype = parse_dtype(name);
  require(dtype && std::ranges::contains(choices, *dtype), "a device cannot hold its {} as '{}'", what, name);
  return *dtype;
}

Fidelity parse_fidelity(std::string_view name) {
  for (Fidelity fidelity : {Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi3, Fidelity::HiFi4})
    if (format_as(fidelity) == name) return fidelity;
  fail("there is no fidelity '{}'; choose lofi, hifi2, hifi3 or hifi4", name);
}

}  // namespace

Precision choose_precision(const Options& options, const Device& device) {
  std::optional<DType> weights;
  if (!options.weights.empty())
    weights = parse_choice("weights", options.weights, {DType::BF16, DType::BFP8, DType::BFP4});
  const DType activations = parse_choice("activations", options.activations, {DType::F32, DType::BF16, DType::BFP8});
  const auto fidelity = options.fidelity.empty() ? std::nullopt : std::optional(parse_fidelity(options.fidelity));
  require(options.sums == "f32" || options.sums == "bf16", "a device sums in f32 or bf16, not in '{}'", options.sums);
  const bool f32_sums = options.sums == "f32";
  const Fidelity of_products = fidelity.value_or(Fidelity::HiFi2);
  // HiFi2 also cuts attention's weights and divisors, which makes its error four times as large. bf16 sums hide that.
  const Fidelity of_attention =
      fidelity.value_or(f32_sums && activations != DType::BFP8 ? Fidelity::HiFi3 : Fidelity::HiFi2);
  return {.weights = weights,
          .activations = activations,
          .fidelity = fidelity,
          .highest = highest_fidelity(device, f32_sums),
          .products = {std::min(of_products, highest_fidelity(device, f32_sums)), f32_sums},
          .attention = {std::clamp(of_attention, Fidelity::HiFi2, highest_fidelity(device, f32_sums)), f32_sums},
          .statistics = {highest_fidelity(device, true), true},
          .overrides = parse_overrides(options.overrides)};
}

LayerPrecision Precision::of_layer(const Op& layer, DType input, bool compounds) const {
  const Pins pins = pins_for(layer, overrides);
  const std::optional<Fidelity> chosen = pins.fidelity ? pins.fidelity : fidelity;
  const DType stored = pins.weights.value_or(weights.value_or(input == DType::F32 ? input : DType::BF16));
  if (input == DType::F32)
    return {stored,
            input,
            {std::min(chosen.value_or(Fidelity::HiFi4), statistics.fidelity), true},
            !chosen && stored == DType::F32 ? kF32Compensation : 1};
  // LoFi takes all the bits of a bfp4 weight, and HiFi2 all those of a bfp8 activation.
  const Fidelity enough = stored == DType::BFP4               ? Fidelity::LoFi
                          : compounds && input == DType::BF16 ? Fidelity::HiFi3
                                                              : Fidelity::HiFi2;
  // A weight that is bf16 already would lose as much by being rounded again, and bf16 sums grow by themselves.
  const bool compensates = !chosen && enough == Fidelity::HiFi2 && input == DType::BF16 && stored == DType::BF16 &&
                           layer.operand(1).dtype() != DType::BF16 && products.f32_accumulation;
  return {stored,
          pins.dtype.value_or(activations) == DType::BFP8 ? DType::BFP8 : DType::BF16,
          {std::min(chosen.value_or(enough), highest), products.f32_accumulation},
          compensates ? kHiFi2Compensation : 1};
}

std::unordered_set<const Op*> find_compounding_layers(const Block& block) {
  const std::vector<Op*> ops = block.ops();
  const auto is_norm = [](const Op* op) { return op->is(ops::layer_norm, ops::rms_norm); };
  const auto is_layer = [](const Op* op) { return op->is(ops::linear, ops::conv2d); };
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

}  // namespace tessel
