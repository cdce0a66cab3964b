#include "compiler/tenstorrent/plan/checker.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "compiler/tenstorrent/ops/call_types.h"
#include "runtime/core/error.h"
#include "runtime/device/padding_tracker.h"

namespace tessel {
namespace {

/// The value whose buffer a chain of views shares.
Value origin(Value value) {
  while (value.op() && value.op()->attrs[attr::view]) value = value.op()->operand(0);
  return value;
}

bool is_permanent(Value value) { return value.defined_by(ops::constant) || value.defined_by(ops::load_state); }

class Checker {
 public:
  explicit Checker(const Device& device) : device_(device) {}

  /// Returns the most DRAM that the entry's own tensors take in a bank.
  int64_t check(const Function& function) {
    check(function.body());
    require(l1_.empty(), "a tensor is still in L1 when the entry ends");
    return dram_peak_ + filter_bytes_;
  }

 private:
  void check(const Block& block) {
    for (const Op* op = block.first(); op; op = op->next()) {
      with_context([&] { return describe(*op); },
                   [&] {
                     for (Value operand : op->operands())
                       require(!operand || !freed_.contains(origin(operand)), "it reads a buffer that has been freed");
                     if (runs_on_device(*op) && !op->is(ops::return_)) launch(*op);
                     if (op->body) check(*op->body);
                     for (Value value : op->frees) free(origin(value), *op);
                   });
    }
  }

  void launch(const Op& op) {
    const Verdict verdict = judge(op, device_);
    require(verdict.legal(), "it breaks a rule: {}", verdict.broken_rule);
    require(op.cost.scratch_bytes >= verdict.scratch_bytes && op.cost.temporary_bytes == verdict.temporary_bytes,
            "it needs {} bytes of scratch and {} of temporaries", verdict.scratch_bytes, verdict.temporary_bytes);
    require(op.attrs[attr::view] == verdict.view, "its result is {}a view", verdict.view ? "" : "not ");
    if (!op.weight) check_padding(op);

    const int64_t temporary = verdict.temporary_bytes > 0 ? occupy(verdict.temporary_bytes) : -1;
    for (Value result : op.results()) {
      const Buffer buffer = result.layout().buffer;
      std::optional<int64_t> address = verdict.view ? op.operand(0).address() : std::nullopt;
      if (!verdict.view && buffer == Buffer::L1) address = occupy(bank_bytes(result.type(), device_));
      require(result.address() == address, "its result is planned at {}, but TTNN would put it at {}",
              result.address().value_or(0), address.value_or(0));
      if (!verdict.view && buffer == Buffer::Dram && !is_permanent(result))
        dram_peak_ = std::max(dram_peak_, dram_ += bank_bytes(result.type(), device_));
    }
    if (verdict.copies_in_dram) dram_peak_ = std::max(dram_peak_, dram_ + bytes_of_copies(op));
    if (op.is(ops::conv2d)) filter_bytes_ += bytes_of_filters(op);
    const int64_t scratch_end = device_.l1_reserved_bytes + verdict.scratch_bytes;
    const int64_t lowest = l1_.empty() ? device_.l1_top() : l1_.begin()->first;
    require(scratch_end <= lowest, "its scratch ends at {}, but L1 is free only up to {}", scratch_end, lowest);
    l1_.erase(temporary);
  }

  int64_t bytes_of_copies(const Op& op) const {
    int64_t bytes = 0;
    for (const Values* values : {&op.operands(), &op.results()})
      for (Value x : *values) bytes += x ? bank_bytes(x.type(), device_) : 0;
    return bytes;
  }

  /// TTNN arranges a matrix for each call, with zeros between the groups, and the exported module keeps it.
  int64_t bytes_of_filters(const Op& conv) const {
    const Value weight = conv.operand(1);
    const Shape matrix{weight.dim(2) * weight.dim(3) * round_up(conv.operand(0).dim(-1), kTile), weight.dim(0)};
    const DType dtype = conv.attrs.has(attr::weights_dtype) ? conv.attrs[attr::weights_dtype] : DType::BF16;
    return bank_bytes({dtype, matrix, {Buffer::Dram, Page::Tile}}, device_);
  }

  void check_padding(const Op& op) {
    const auto typed = [](const Values& values) {
      std::vector<PaddingTracker::Operand> operands;
      for (Value x : values)
        operands.push_back(x ? PaddingTracker::Operand{x.id(), &x.type()} : PaddingTracker::Operand());
      return operands;
    };
    const auto operands = typed(op.operands());
    const std::string fault = padding_.run(op, operands, typed(op.results()));
    require(fault.empty(), "{}", fault);
    // The next call of an entry finds a weight as this one leaves it.
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!op.operand(i) || !is_permanent(origin(op.operand(i)))) continue;
      const Padding& declared = op.operand(i).type().padding;
      require(either(declared, padding_.padding(operands[i])) == declared,
              "it writes over the tile padding of a weight, which is planned as {}", declared);
    }
  }

  /// Takes the top of the highest gap that is large enough.
  int64_t occupy(int64_t bytes) {
    bytes = round_up(bytes, device_.dram_alignment);
    int64_t gap_start = device_.l1_reserved_bytes, address = -1;
    for (const auto& [start, end] : l1_) {
      if (start - gap_start >= bytes) address = start - bytes;
      gap_start = end;
    }
    if (device_.l1_top() - gap_start >= bytes) address = device_.l1_top() - bytes;
    require(address >= 0, "L1 has no room for {} bytes", bytes);
    l1_[address] = address + bytes;
    return address;
  }

  void free(Value buffer, const Op& after) {
    require(!is_permanent(buffer), "it frees a weight or a state");
    require(&buffer.block() == &after.block(), "it frees a tensor from outside its loop");
    if (!freed_.insert(buffer).second) return;  // through another of its views
    if (buffer.address()) l1_.erase(*buffer.address());
    if (buffer.op() && buffer.layout().buffer == Buffer::Dram) dram_ -= bank_bytes(buffer.type(), device_);
  }

  const Device& device_;
  std::map<int64_t, int64_t> l1_;  // where each live buffer starts and ends
  std::unordered_set<Value> freed_;
  PaddingTracker padding_;
  int64_t dram_ = 0;
  int64_t dram_peak_ = 0;
  int64_t filter_bytes_ = 0;
};

/// The bytes in each DRAM bank that weights and states take from the time of loading.
int64_t resident_bytes(const Module& module, const Device& device) {
  int64_t bytes = 0;
  for (const State& state : module.states)
    if (state.type.layout.on_device()) bytes += bank_bytes(state.type, device);
  // Entries spell a shared weight each for themselves, and the program holds it once.
  std::unordered_map<size_t, Values> seen;
  for (const Function& function : module.entries)
    for (const Op* op : function.all_ops()) {
      if (!op->weight || !op->touches_device()) continue;
      const auto is_same = [&](Value x) {
        return x.type() == op->result().type() && same_weight(x.weight(), op->weight);
      };
      Values& alike = seen[hash_weight(op->weight)];
      if (std::ranges::any_of(alike, is_same)) continue;
      alike.push_back(op->result());
      bytes += bank_bytes(op->result().type(), device);
    }
  return bytes;
}

}  // namespace

void check_plan(const Module& module) {
  const Device device = find_device(module.options.target, module.options.device);
  const int64_t resident = resident_bytes(module, device);
  for (const Function& function : module.entries) {
    const int64_t peak = with_context([] { return "the memory plan is wrong"; },  //
                                      [&] { return Checker(device).check(function); });
    auto mebibytes = [&](int64_t per_bank) { return per_bank * device.dram_banks >> 20; };
    require(resident + peak <= device.dram_bank_bytes,
            "the program needs {} MiB of DRAM for weights and state and {} MiB for other tensors, but {} has {} MiB; "
            "try smaller dimensions or --weights bfp8",
            mebibytes(resident), mebibytes(peak), device.name, mebibytes(device.dram_bank_bytes));
  }
}

}  // namespace tessel
