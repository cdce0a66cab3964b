#pragma once

// All that the compiler and the export know of one op on a device. The other files of this folder hold the records,
// each beside the rule for what TTNN accepts. What a kernel does with tile padding is part of the op's definition
// instead, since the runtime's imitation of a card needs it too.

#include "compiler/tenstorrent/ops/legality.h"

namespace tessel {

class Op;
class Placer;
struct ConfigFamily;
struct Cost;
struct Machine;

struct DeviceOp {
  /// The device's integers have 32 bits, so an op that can wrap around must not be given narrower ones.
  enum class Integers : uint8_t { No, Yes, MayWrap };
  /// `Either` takes row-major tensors only interleaved, and `Any` in shards too.
  enum class Pages : uint8_t { Tiled, Either, Any };

  /// Another call, for when an optional operand is present.
  struct Variant {
    size_t operand = 0;
    std::string_view call{};
  };

  OpType op;

  // When it has a device form, and its dtypes.
  /// Rebuilds the model's op on device copies of its operands. Null for an op that only the compiler inserts.
  Op& (*place)(Placer&, const Op&) = nullptr;
  Integers integers = Integers::No;
  /// Whether the result may have another dtype than the first operand.
  bool converts = false;

  // What TTNN accepts.
  Reach operands = Reach::Interleaved;
  Reach results = Reach::Interleaved;
  Pages pages = Pages::Tiled;
  Verdict (*legal)(const DeviceCall&) = nullptr;
  const ConfigFamily* configs = nullptr;

  Cost (*cost)(const Machine&, const DeviceCall&) = nullptr;

  /// A Python expression, in the patterns of backend/ttnn/spelling.h. Empty for an op that is no call.
  std::string_view call{};
  Variant variant{};
  /// For an activation that a product can apply to its result: how TTNN is told to.
  std::string_view as_activation{};
};

std::span<const DeviceOp> all_device_ops();
/// Null for an op that the device lacks.
const DeviceOp* find_device_op(OpType op);

}  // namespace tessel
