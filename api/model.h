#pragma once

#include <array>

#include "api/inputs.h"
#include "runtime/ops/op.h"

namespace tessel::api {

enum class LayoutPolicy : uint8_t { Search, Greedy, Dram };
std::string_view format_as(LayoutPolicy policy);

/// An ONNX model or an `.ir` file, and how to compile it. docs/commands.md describes each choice under its flag. One
/// that is not given keeps its default, or the value that the `.ir` file has.
struct Model {
  std::string path;
  std::map<std::string, Ints> dims;  // each combination of the sizes becomes an entry
  std::map<std::string, Shape> input_shapes;
  std::map<std::string, TensorSource> bindings;  // inputs to turn into constants
  std::optional<std::string> target;             // a name, or a `.json` file that describes a device
  std::optional<std::string> cpu;
  std::optional<DType> weights, activations, sums;
  std::optional<Fidelity> fidelity;
  std::optional<LayoutPolicy> layout_policy;
  std::optional<int64_t> max_legal_layouts;
  std::optional<std::string> override_file;
  std::optional<int64_t> kv_cache;  // makes a decoder generate, with a cache for this many tokens
  int64_t prefill_chunk = 128;
};

// The values that those choices may have.

struct Bounds {
  int64_t least, most;
};
extern const Bounds kCacheBounds;
inline constexpr Bounds kPrefillChunkBounds{2, 1 << 14};
inline constexpr Bounds kLegalLayoutBounds{0, 1 << 20};

inline constexpr std::array kWeightDTypes{DType::BF16, DType::BFP8, DType::BFP4};
inline constexpr std::array kActivationDTypes{DType::F32, DType::BF16, DType::BFP8};
inline constexpr std::array kSumDTypes{DType::F32, DType::BF16};
inline constexpr std::array kFidelities{Fidelity::LoFi, Fidelity::HiFi2, Fidelity::HiFi3, Fidelity::HiFi4};
inline constexpr std::array kLayoutPolicies{LayoutPolicy::Search, LayoutPolicy::Greedy, LayoutPolicy::Dram};

/// Throws a `UsageError` if a choice has any other value. Each command that takes a model starts with this.
void check_choices(const Model& model);

}  // namespace tessel::api
