#pragma once

#include <functional>

#include "runtime/core/tensor.h"
#include "runtime/ops/catalog.h"

namespace tessel {

struct PaddingRule;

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
  OpType def{};
  Attributes attrs{};
  std::optional<ComputeConfig> compute{};
  ProgramConfig config{};
  std::vector<std::string> sources{};  // the ONNX nodes behind it

  std::string_view name() const { return def->name; }
  /// Whether it is any of these ops.
  bool is(const auto&... types) const { return def.is(types...); }
  bool has(OpDef::Trait trait) const { return def->has(trait); }
};

using Tensors = std::vector<Tensor>;

/// Fills `results`, which the caller has allocated. `operands` is padded like `OperandTypes`.
using Kernel = std::function<void(const OpCall&, std::span<const Tensor> operands, std::span<const Tensor> results)>;

/// What an op means: the verifier, the loader, constant folding and the executor all read it.
struct OpSemantics {
  OpType op;
  /// The results' dtypes and shapes. Rejects, with the reason, all operands and attributes that `run` cannot take.
  std::function<Types(const OpCall&, OperandTypes)> infer{};
  Kernel run{};
  /// For an op that runs on a device: what its kernel does with tile padding.
  const PaddingRule* padding = nullptr;
  /// Optional. Makes a kernel like `run` for one instruction whose second operand is a weight: the kernel may keep what
  /// it derives from that weight, and from the shapes, for its later calls.
  std::function<Kernel()> prepare{};
};

/// Those of the catalog, sorted by name.
std::span<const OpSemantics> all_ops();
/// All of it is empty for an op outside the catalog.
const OpSemantics& semantics(OpType op);
/// Fails if the catalog has no such op.
OpType op_named(std::string_view name);

/// Fails if the op does not declare one of its attributes, or declares another type.
void check_attributes(const OpCall& call);

/// Checks the operand count and the attributes, applies the type rule, and checks the resulting shapes. The attribute
/// `dtype` overrides the dtype of the first result. Layouts play no part: results are host types.
Types infer_types(const OpCall& call, OperandTypes operands);

/// Infers the results' types, allocates them and runs the op, in full precision.
Tensors evaluate(const OpCall& call, std::span<const Tensor> operands);

}  // namespace tessel
