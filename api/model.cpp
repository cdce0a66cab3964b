#include "api/model.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "api/errors.h"
#include "compiler/generation/generation.h"

namespace tessel::api {
namespace {

void check_bounds(std::string_view flag, std::optional<int64_t> value, Bounds bounds) {
  if (value && (*value < bounds.least || *value > bounds.most))
    throw UsageError(
        fmt::format("{} takes a whole number from {} to {}, not {}", flag, bounds.least, bounds.most, *value));
}

void check_dtype(std::string_view flag, std::optional<DType> dtype, std::span<const DType> choices) {
  if (dtype && !std::ranges::contains(choices, *dtype))
    throw UsageError(fmt::format("{} takes one of {}, not {}", flag, fmt::join(choices, ", "), *dtype));
}

void check_sizes(std::string_view flag, const std::string& name, std::span<const int64_t> sizes) {
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }))
    throw UsageError(fmt::format("{} gives {:?} a negative size", flag, name));
}

}  // namespace

const Bounds kCacheBounds{kSmallestCache, kLargestCache};

std::string_view format_as(LayoutPolicy policy) {
  constexpr std::array kNames{"search", "greedy", "dram"};
  return kNames.at(static_cast<size_t>(policy));
}

void check_choices(const Model& model) {
  for (const auto& [name, shape] : model.input_shapes) check_sizes("--input-shape", name, shape);
  for (const auto& [name, sizes] : model.dims) {
    if (sizes.empty()) throw UsageError(fmt::format("--dim {}= has no size", name));
    check_sizes("--dim", name, sizes);
  }
  check_dtype("--weights", model.weights, kWeightDTypes);
  check_dtype("--activations", model.activations, kActivationDTypes);
  check_dtype("--sums", model.sums, kSumDTypes);
  check_bounds("--max-legal-layouts", model.max_legal_layouts, kLegalLayoutBounds);
  check_bounds("--kv-cache", model.kv_cache, kCacheBounds);
  check_bounds("--prefill-chunk", model.prefill_chunk, kPrefillChunkBounds);
}

}  // namespace tessel::api
