#pragma once

#include "compiler/tenstorrent/ops/legality.h"

namespace tessel {

/// TTNN's L1 allocator. All banks move in lock-step, so one address range stands for every core. Tensors take the
/// highest hole that they fit and never move; an op's circular buffers grow up towards the lowest of them.
class L1Allocator {
 public:
  /// Tensors may take this fraction of the usable L1.
  explicit L1Allocator(const Device& device, double budget = 1);

  /// Runs a call: places its temporary and its L1 results, and tests its scratch. Returns an address for each result
  /// (0 outside L1), or nothing, with no change, if the call would not launch. A view shares `operand_address`.
  std::optional<Ints> launch(const Verdict& verdict, std::span<const TensorType> results, int64_t operand_address);
  /// A buffer is free once it has been released for its result and for each view of it.
  void release(int64_t address);

 private:
  struct Allocation {
    int64_t address, bytes, references;
  };

  std::optional<int64_t> allocate(int64_t bytes);

  const Device* device_;
  int64_t floor_;
  std::vector<Allocation> live_;  // highest first
};

}  // namespace tessel
