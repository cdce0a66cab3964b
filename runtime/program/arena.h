#pragma once

// In a `cpu` program, a value's address is an offset in one block of memory for each entry: its arena.

#include "runtime/program/program.h"

namespace tessel {

inline constexpr int64_t kArenaAlignment = 64;

/// The size of the entry's arena. Fails if an address is misaligned, or if the arena would be larger than all of its
/// values laid end to end.
int64_t arena_bytes(const Entry& entry);

/// Fails if the instruction would write over its own operands, or is a view that lies apart from its operand. Unlike
/// the compiler's checker, it does not follow values from one instruction to the next.
void check_addresses(const Instruction& op, const Entry& entry);

}  // namespace tessel
