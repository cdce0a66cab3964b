#pragma once

#include "runtime/program/program.h"

namespace tessel {

/// Where each value of an entry lives.
struct ArenaPlan {
  /// The memory of one value, and of those that are views of it or update it in place.
  struct Region {
    enum Home : uint8_t { kArena, kWeight, kInput, kOutput, kState };

    Home home = kArena;
    int64_t place = 0;  // an offset in the arena, or the number of the weight, input or state
    int64_t bytes = 0;
    size_t first = 0, last = 0;  // the instructions that it lives from and to
    bool constant = false;       // depends on no input or state, so is computed only once
  };

  std::vector<Region> regions;
  std::vector<size_t> region_of;  // by value
  int64_t arena_bytes = 0;
};

/// Nothing if the entry has a loop, or needs a state's old value after replacing it or returning.
std::optional<ArenaPlan> plan_arena(const Program& program, const Entry& entry);

/// The index in `Program::states` of the state that the instruction loads or stores.
size_t state_number(const Program& program, const Instruction& op);

}  // namespace tessel
