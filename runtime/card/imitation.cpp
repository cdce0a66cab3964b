#include "runtime/card/imitation.h"

#include <cmath>

#include "runtime/card/card_arithmetic.h"
#include "runtime/card/device_memory.h"
#include "runtime/card/padding_replay.h"
#include "runtime/core/convert.h"

namespace tessel {
namespace {

class Imitation : public DeviceHook {
 public:
  explicit Imitation(const Program& program)
      : device_(parse_device(program.device)), tracks_padding_(program.plans_padding) {}

  void enter(const Entry& entry) override {
    entry_ = &entry;
    memory_.emplace(device_, entry);
    padding_ = {};
  }

  void leave() override {
    for (ValueId id : entry_->code.outputs) memory_->require_intact(id);
  }

  bool launch(const Instruction& op) override {
    memory_->launch(op);
    return !tracks_padding_ || track_padding(padding_, op, entry_->values).empty();
  }

  void spoil(const Tensor& result) override {
    convert(evaluate({ops::broadcast, {{attr::shape, result.shape()}}}, {{Tensor::scalar(DType::F32, NAN)}})[0],
            result);
  }

  void compute(const Instruction& op, const Kernel& kernel, std::span<const Tensor> operands,
               std::span<const Tensor> results) override {
    if (!entry_->values[op.results[0]].type.layout.on_device()) return kernel(op, operands, results);
    Tensors rounded(operands.begin(), operands.end());
    run_as_card(op, kernel, rounded, results);
  }

  void finish(const Instruction& op) override { memory_->free_after(op); }
  void carry(std::span<const ValueId> from, std::span<const ValueId> to) override { memory_->carry(from, to); }

 private:
  Device device_;
  bool tracks_padding_;

  // Of the call in progress.
  const Entry* entry_ = nullptr;
  std::optional<DeviceMemory> memory_;
  PaddingTracker padding_;
};

}  // namespace

std::unique_ptr<DeviceHook> imitate_card(const Program& program) { return std::make_unique<Imitation>(program); }

}  // namespace tessel
