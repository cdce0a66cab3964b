#pragma once

#include "runtime/program/device_hook.h"
#include "runtime/program/session.h"

namespace tessel {

/// Runs the entries of any program, with the states that they share. A value lies in the arena if the `cpu` plan gives
/// it an address, and otherwise in a buffer that is counted and goes back to a pool.
class Executor {
 public:
  /// The program must outlive the executor. `device` is null for a `cpu` program.
  Executor(const Program& program, SessionOptions options, std::unique_ptr<DeviceHook> device);
  ~Executor();

  /// `inputs` are in the entry's order, and of its types.
  Tensors run(size_t entry, const Tensors& inputs);
  void reset_states();

 private:
  struct Shared;
  class EntryRunner;

  std::unique_ptr<Shared> shared_;
  std::vector<std::unique_ptr<EntryRunner>> entries_;  // each is made when it first runs
};

}  // namespace tessel
