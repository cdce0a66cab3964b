#pragma once

#include <unordered_map>

#include "runtime/device/padding.h"

namespace tessel {

/// Follows the tile padding of an entry's buffers from call to call, through views and writes in place.
class PaddingTracker {
 public:
  /// A value and its type. One that no call has made, such as a weight, starts with the padding of its type.
  struct Operand {
    int64_t id = -1;
    const TensorType* type = nullptr;  // null if it is absent
  };

  /// Runs a planned call. Returns why it would compute something else on a card, or nothing.
  std::string run(const OpCall& op, std::span<const Operand> operands, std::span<const Operand> results);

  /// What the value's padding holds now.
  Padding padding(const Operand& value) { return state(value).type.padding; }

 private:
  struct State {
    TensorType type;
    std::shared_ptr<Ints> views;  // all the values that share its buffer
    bool overwritten = false;     // part of its data is the padding of another view, and a call wrote there
  };

  State& state(const Operand& value);
  void write(const State& through, const Padding& written);

  std::unordered_map<int64_t, State> states_;
};

}  // namespace tessel
