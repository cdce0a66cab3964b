#pragma once

// What TTNN's kernels do with tile padding: the elements that fill up the last row and column of tiles.

#include "runtime/ops/op.h"

namespace tessel {

/// Whether the tensor is made of tiles and ends inside one.
bool has_padding(const TensorType& type);

/// What is known of padding that may hold either.
Padding either(const Padding& a, const Padding& b);

/// What a kernel that reads an operand's padding must find there.
enum class PaddingNeed : uint8_t { Nothing, Finite, Zero, Masked };

std::string_view format_as(PaddingNeed need);
bool satisfies(const Padding& padding, PaddingNeed need);
/// A number that meets the need.
double filler(PaddingNeed need);

/// What a call does with the padding of one operand.
struct PaddingUse {
  PaddingNeed need = PaddingNeed::Nothing;
  std::optional<Padding> written{};  // what it may put there, in place, so that every view of the buffer sees it
};

PaddingUse padding_use(const OpCall& op, OperandTypes operands, size_t index);

/// The padding of a result, given that of the operands. It holds for every memory config and program config.
Padding padding_left(const OpCall& op, OperandTypes operands, const TensorType& result);

}  // namespace tessel
