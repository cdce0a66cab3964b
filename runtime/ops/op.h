#pragma once

#include <functional>

#include "runtime/core/attributes.h"
#include "runtime/core/tensor.h"

namespace tessel {

struct OpDef;

enum class Fidelity : uint8_t { LoFi, HiFi2, HiFi3, HiFi4 };
std::string_view format_as(Fidelity fidelity);

/// How a device's matrix engine computes an op.
struct ComputeConfig {
  Fidelity fidelity = Fidelity::HiFi4;
  bool f32_accumulation = false;

  bool operator==(const ComputeConfig&) const = default;
};

/// How a device op divides its work. `kind` names a table of the schema, and `fields` are that table's integers.
struct ProgramConfig {
  std::string kind;
  Attributes fields;

  explicit operator bool() const { return !kind.empty(); }
  bool operator==(const ProgramConfig&) const = default;
};

/// An op with its parameters but without its operands. The IR and loaded programs both build on it.
struct OpCall {
  const OpDef* def = nullptr;
  Attributes attrs{};
  std::optional<ComputeConfig> compute{};
  ProgramConfig config{};
  std::vector<std::string> sources{};  // the ONNX nodes behind it

  std::string_view name() const;
  bool is(std::string_view op_name) const { return name() == op_name; }
};

/// One entry for each operand, null where an optional one is absent. Never shorter than `OpDef::max_operands`, unless
/// the op is variadic.
using OperandTypes = std::span<const TensorType* const>;
using Types = std::vector<TensorType>;
using Tensors = std::vector<Tensor>;

/// Fills `results`, which the caller has allocated. `operands` is padded like `OperandTypes`.
using Kernel = std::function<void(const OpCall&, std::span<const Tensor> operands, std::span<const Tensor> results)>;

/// Everything about one op, written once: the verifier, the loader, constant folding and the executor all read it.
struct OpDef {
  enum Trait : uint8_t {
    kElementwise = 1,  // operands broadcast together, and each result element depends on one element of each
    kCommutative = 2,
    kView = 4,      // the result is the first operand's data, unchanged
    kStateful = 8,  // reads or writes state: never folded or merged
    // Callers may hand `run` results of any dtype. The registry converts them, so that a kernel sees the dtypes of its
    // type rule, unless it has one of these:
    kWide = 16,       // its operands and results are all f32, f64, i64 or u64, and the floats all alike
    kAnyResult = 32,  // it converts for itself
  };
  static constexpr int kVariadic = -1;

  std::string_view name;
  int min_operands = 1;
  int max_operands = 1;
  unsigned traits = 0;
  /// For an op that is one plain TTNN call on its operands: that function, without the "ttnn." before it.
  std::string_view ttnn{};
  /// The results' dtypes and shapes. Rejects, with the reason, all operands and attributes that `run` cannot take.
  std::function<Types(const OpCall&, OperandTypes)> infer{};
  Kernel run{};
  /// Optional. Makes a kernel like `run` for one instruction whose second operand is a weight: the kernel may keep what
  /// it derives from that weight, and from the shapes, for its later calls.
  std::function<Kernel()> prepare{};

  bool has(Trait trait) const { return (traits & trait) != 0; }
};

inline std::string_view OpCall::name() const { return def->name; }

/// Null if there is no such op.
const OpDef* find_op(std::string_view name);
/// Fails if there is no such op.
const OpDef& op_def(std::string_view name);
std::span<const OpDef> all_ops();

/// Checks the operand count, applies the type rule, and checks the resulting shapes. Any op may carry a `dtype`
/// attribute, which overrides the dtype of its first result. Layouts play no part: results are host types.
Types infer_types(const OpCall& call, OperandTypes operands);

/// Infers the results' types, allocates them and runs the op, in full precision.
Tensors evaluate(const OpCall& call, std::span<const Tensor> operands);

}  // namespace tessel
