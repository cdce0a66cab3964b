#pragma once

#include "runtime/ops/op.h"

namespace tessel {

/// An index into `Entry::values`.
using ValueId = int32_t;
inline constexpr ValueId kAbsent = -1;

struct ValueInfo {
  TensorType type;
  std::optional<int64_t> address{};  // in each L1 bank, or in the arena of a `cpu` entry
  std::optional<int32_t> weight{};   // for a constant: its index in `Program::weights`
};

struct Instruction;

/// Instructions in order, with the values that enter and leave them.
struct Sequence {
  std::vector<ValueId> inputs;
  std::vector<Instruction> instructions;
  std::vector<ValueId> outputs;
};

/// What the planner expects of one device op.
struct OpCost {
  int64_t scratch_bytes = 0;    // circular buffers, per core
  int64_t temporary_bytes = 0;  // L1 tensors that live only within the call, per bank
  double estimate_us = 0;

  bool operator==(const OpCost&) const = default;
};

struct Instruction : OpCall {
  std::vector<ValueId> operands;
  std::vector<ValueId> results;
  std::vector<ValueId> frees;  // released once it has run
  OpCost cost;
  std::optional<Sequence> body;  // of a `for`
};

/// What became of one attention block of the model.
struct AttentionRecord {
  std::string source;  // the ONNX node of its softmax
  bool causal = false;
  int64_t kv_heads = 0;
  std::string lowered_as;  // "sdpa", "sdpa_decode" or "decomposed"
  std::string why;         // if decomposed
};

/// The cost model's figures for one entry. They are never measurements.
struct Estimate {
  double latency_us = 0;
  double lower_bound_us = 0;
  int64_t dram_bytes = 0;
  int64_t l1_peak_bytes = 0;
};

/// What callers and reports know of an entry, apart from its code.
struct EntryInfo {
  std::string name;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  /// Inputs that were bound at compile time, with their positions among the model's inputs.
  std::vector<std::pair<std::string, int64_t>> bound_inputs;
  std::vector<AttentionRecord> attention;
  std::optional<Estimate> estimate;
};

struct Entry : EntryInfo {
  std::vector<ValueInfo> values;
  Sequence code;
};

struct WeightInfo {
  std::string name;
  TensorType type;
  Tensor data;
};

/// A tensor that starts as zeros and keeps its value from one call to the next.
struct State {
  std::string name;
  TensorType type;
};

/// The generated kernels of a `cpu` program, linked to run at any address that is aligned to a page.
struct MachineCode {
  std::string instruction_set;
  std::string bytes;
};

/// A compiled model in memory: what a `.tsl` file holds.
struct Program {
  std::string target;
  std::string device;  // the description that it was planned for, as JSON; empty for `cpu`
  std::vector<Entry> entries;
  std::vector<WeightInfo> weights;
  std::vector<State> states;
  int64_t kv_cache = 0;  // the tokens that a generating program's cache holds; 0 for any other program
  MachineCode machine_code{};
  bool plans_padding = true;  // false before the `plan` stage, and for format version 1
};

}  // namespace tessel
