#pragma once

// One step of the search: from the best ways to reach an op, the best ways to have run it.

#include "compiler/tenstorrent/layout/search/menu.h"
#include "compiler/tenstorrent/plan/allocator.h"

namespace tessel::search {

struct Place {
  Layout layout;
  int64_t address = 0;
};

/// Where the live values lie. A *slot* is the position of a value in `places`; values without one are in DRAM.
struct State {
  int64_t ns = 0;  // more than the cheapest state of its beam has taken
  std::vector<Place> places;
  L1Allocator l1;
};

/// Cheapest first.
using Beam = std::vector<State>;

struct Slot {
  const TensorType* type;
  enum class Fate : uint8_t {
    Stays,
    Dies,    // no later op reads it
    Leaves,  // it must be in DRAM: an operand before this op, a result after it
  } fate;
};

/// All that a step depends on, besides its beam.
struct Step {
  Menu* menu;
  std::vector<Slot> slots;     // those of the beam, then operands that had none, then the results
  Ints operands;               // their slots, or -1 for one that does not move
  size_t results;              // how many
  std::vector<Layouts> fixed;  // the layouts that the operands which do not move may have
  Ints bystanders;             // the slots that the op does not read, the one needed last first
};

/// A move before the op. The copy takes the value's place, unless it is only for this op.
struct Move {
  int64_t slot;
  Layout layout;
  bool temporary = false;
};

struct Decision {
  size_t parent;  // in the beam before
  std::vector<Move> moves{};
  const Choice* choice = nullptr;
};

struct Outcome {
  Beam beam;                        // empty if the op fits in no way
  std::vector<Decision> decisions;  // one for each state
  Ints slots;                       // the step's slots that the beam still has
  int64_t ns = 0;                   // by how much the cheapest state's time has grown
};

Outcome advance(const Machine& machine, const Beam& beam, const Step& step);

}  // namespace tessel::search
