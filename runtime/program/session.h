#pragma once

// Runs programs on this machine's CPU:
//
//   Session session(load_program("model.tsl"));
//   Tensors outputs = session.run({{"input_ids", ids}, {"attention_mask", mask}});

#include <map>

#include "runtime/program/program.h"

namespace tessel {

using NamedTensors = std::map<std::string, Tensor>;

struct SessionOptions {
  int threads = 0;  // 0: one for each core, within the cgroup's quota
  /// Sees each result of each instruction. Its data may be overwritten once the observer holds no copy of the tensor.
  std::function<void(const Instruction&, ValueId, const Tensor&)> observer{};
  /// Is told of each instruction that has just run. Unlike an observer, it does not slow the run.
  std::function<void(const Instruction&)> after_each{};
  /// Without it, a `cpu` program finds room for each result as it goes, which is slower but simple.
  bool plans_memory = true;
};

/// The state and the buffers of one caller. Sessions over one program are independent, and may run at the same time.
class Session {
 public:
  explicit Session(std::shared_ptr<const Program> program, SessionOptions options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Runs the named entry, or else the one that takes these inputs, and returns its outputs in order. They stay valid,
  /// but are read-only: one may share its data with an input, a weight or a state. An error in an instruction resets
  /// the states to zeros.
  Tensors run(const NamedTensors& inputs, std::string_view entry = {});
  /// Sets the states to zeros.
  void reset();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// Fails, listing the entries, if there is none of this name.
const Entry& find_entry(const Program& program, std::string_view name);
/// The first entry that has inputs with the names and shapes of those given. Fails with the reason if none has.
const Entry& entry_for(const Program& program, const NamedTensors& inputs);

/// Fails unless the entry has an input of this name, dtype and shape.
void check_input(const Entry& entry, const std::string& name, const Tensor& tensor);

}  // namespace tessel
