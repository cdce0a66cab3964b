#pragma once

// One step of the beam search: given the cheapest plans that end just before an op, it finds those that include it.

#include "compiler/tenstorrent/layout/search/operand_options.h"
#include "compiler/tenstorrent/plan/allocator.h"

namespace tessel::search {

struct Placement {
  Layout layout;
  int64_t address = 0;
};

/// One candidate of the beam: where the live values are after the ops so far, and the time that those ops take.
struct PartialPlan {
  int64_t ns = 0;                     // relative to the cheapest plan of the beam
  std::vector<Placement> placements;  // a value that every plan of the beam has in DRAM is left out
  L1Allocator l1;
};

/// The cheapest plan comes first.
using Beam = std::vector<PartialPlan>;

enum class Liveness : uint8_t {
  LiveOut,       // a later op reads the value
  Dead,          // no later op reads it
  ForcedToDram,  // a result that must be written to DRAM, or an earlier value that is spilled before the op
};

struct LiveValue {
  const TensorType* type;
  Liveness liveness;
};

/// Everything that a step depends on, apart from its beam. Values are identified by their index in `values`.
struct Step {
  OperandOptions* options;
  std::vector<LiveValue> values;  // those that the beam places, then the other movable operands, then the results
  Ints operands;                  // -1 for an operand that cannot be moved
  size_t result_count;
  std::vector<Layouts> fixed_layouts;  // the alternatives for the operands that cannot be moved, such as weights
  Ints live_through;                   // the values that the op does not read, by falling distance to their next use
};

/// A move before the op. The copy replaces the value, unless it is a temporary that only this op reads.
struct Move {
  int64_t value;
  Layout layout;
  bool temporary = false;
};

/// How a plan extends one of the previous beam.
struct Decision {
  size_t parent;
  std::vector<Move> moves{};
  const Choice* choice = nullptr;
};

struct StepResult {
  Beam beam;                        // empty if no plan has room for the op
  std::vector<Decision> decisions;  // one for each plan
  Ints placed_values;               // the values of the step that the new beam places
  int64_t ns = 0;                   // how much the cheapest plan's time has grown
};

StepResult advance(const Machine& machine, const Beam& beam, const Step& step);

}  // namespace tessel::search
