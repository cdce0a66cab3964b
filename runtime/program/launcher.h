#pragma once

#include <atomic>

#include "runtime/program/program.h"

namespace tessel {

/// Carries out one task of a `kernel`. `tensors` holds the addresses of the operands, then that of the result. It
/// returns false if an index is out of range, and then leaves that index at the start of `scratch`.
using KernelFunction = bool (*)(std::byte* const* tensors, int64_t task, std::byte* scratch);

/// Maps a program's machine code for execution, and runs its kernels on the calling thread's OpenMP team.
class Launcher {
 public:
  /// What a `kernel` instruction's attributes say.
  struct Launch {
    const Instruction* op = nullptr;
    KernelFunction function = nullptr;
    int64_t tasks = 0;
    int64_t scratch_bytes = 0;
  };

  /// Fails if this machine lacks the instructions.
  explicit Launcher(const MachineCode& code);

  Launch prepare(const Instruction& op) const;
  void run(const Launch& launch, std::byte* const* tensors);

 private:
  /// The tasks that one thread starts with. Others help once they have none left.
  struct alignas(64) Queue {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  // These return the scratch space of a task that failed, or null. Each thread has `share` bytes of it.
  const std::byte* run_alone(const Launch& launch, std::byte* const* tensors);
  const std::byte* run_in_team(const Launch& launch, std::byte* const* tensors, int64_t threads, int64_t share);

  std::shared_ptr<std::byte> code_, scratch_;
  int64_t scratch_bytes_ = 0;
  std::vector<Queue> queues_;
};

/// Generated code trusts its operands, so each `kernel` instruction carries this over all that the code relies on.
int64_t kernel_checksum(const Instruction& op, const Entry& entry, uint64_t code_hash);
uint64_t hash_of(const MachineCode& code);

}  // namespace tessel
