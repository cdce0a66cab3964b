#include "compiler/tenstorrent/cost/estimate.h"

#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/constants.h"
#include "compiler/ir/text.h"
#include "compiler/tenstorrent/cost/cost.h"
#include "compiler/tenstorrent/ops/call_types.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// To the nanosecond, so that IR text stays short.
double rounded(double microseconds) { return std::round(1000 * microseconds) / 1000; }

bool is_resident(Value value) {
  return value.layout().on_device() && (value.defined_by(ops::constant) || value.defined_by(ops::load_state));
}

class Estimator {
 public:
  Estimator(const Machine& machine, Remarks* remarks) : machine_(machine), remarks_(remarks) {}

  Estimate estimate(const Function& function) {
    const Cost cost = walk(function.body(), 1);
    const double engine = engine_cycles_ / machine_.device.grid.cores();
    const double bound = std::max(engine, least_dram_bytes_ / machine_.dram_bytes_per_cycle());
    return {rounded(cost.us()), rounded(machine_.microseconds(bound)), std::llround(cost.dram_bytes),
            l1_peak(function)};
  }

 private:
  /// A loop whose count is not a constant is counted once.
  Cost walk(const Block& block, double times) {
    Cost total;
    for (Op* op : block.ops()) {
      const CallTypes types(*op);
      const DeviceCall call = types.call(machine_.device, *op, op->config);
      if (op->body) {
        const double count = std::max(scalar_value(op->operand(0)).value_or(1), 0.0);
        const Cost body = walk(*op->body, times * count);
        total += {.kernel_us = count * body.us(), .dram_bytes = count * body.dram_bytes};
        op->cost.estimate_us = rounded(count * body.us());
        continue;
      }
      const Cost cost = cost_of(machine_, call, op->touches_device() && judge(call).view);
      op->cost.estimate_us = rounded(cost.us());
      total += cost;
      engine_cycles_ += times * least_products(call) * engine_cycles(*op);
      if (times > 0) count_dram(*op, cost);
      if (remarks_ && cost.us() > 0) remarks_->push_back(text(*op, cost));
    }
    return total;
  }

  /// Transfers cross DRAM. Weights and state lie there, so each is read once: all of it, unless the op looks only at a
  /// part.
  void count_dram(const Op& op, const Cost& cost) {
    double bytes = 0;
    for (Value operand : op.operands())
      if (operand && is_resident(operand) && counted_.insert(operand).second)
        bytes += static_cast<double>(operand.elements()) * tile_bytes(operand.dtype()) / (kTile * kTile);
    if (op.is(ops::conv2d) && op.attrs.has(attr::weights_dtype))
      bytes +=
          static_cast<double>(op.operand(1).elements()) * tile_bytes(op.attrs[attr::weights_dtype]) / (kTile * kTile);
    if (op.is(ops::to_device, ops::to_host)) bytes = cost.dram_bytes;
    if (op.is(ops::embedding)) bytes = std::min<double>(bytes, stored_bytes(op.result().type()));
    least_dram_bytes_ += std::min(bytes, cost.dram_bytes);
  }

  static std::string text(const Op& op, const Cost& cost) {
    const std::string halo = cost.halo_us > 0 ? fmt::format("halo {:.4f}, ", cost.halo_us) : "";
    return fmt::format("{} is estimated at {:.1f} us: {}kernel {:.4f}, dispatch {:.2f}; {:.0f} bytes cross DRAM",
                       describe(op), cost.us(), halo, cost.kernel_us, cost.dispatch_us, cost.dram_bytes);
  }

  /// The most that live tensors, a temporary and scratch take of one core's L1. It needs the plan's frees.
  int64_t l1_peak(const Function& function) const {
    int64_t live = 0, peak = 0;
    std::unordered_map<int64_t, std::pair<int64_t, int64_t>> buffers;  // by address: its bytes and its holders
    for (const Op* op : function.all_ops()) {
      for (Value result : op->results()) {
        if (!result.address()) continue;
        auto& [size, holders] = buffers[*result.address()];
        if (holders++ == 0) live += size = bank_bytes(result.type(), machine_.device);
      }
      peak = std::max(peak, live + op->cost.temporary_bytes + op->cost.scratch_bytes);
      for (Value freed : op->frees)
        if (freed.address() && --buffers[*freed.address()].second == 0) live -= buffers[*freed.address()].first;
    }
    return peak;
  }

  const Machine& machine_;
  Remarks* remarks_;
  double engine_cycles_ = 0;
  double least_dram_bytes_ = 0;
  std::unordered_set<Value> counted_;
};

void estimate(Module& module, Remarks* remarks) {
  const Machine machine(find_device(module.options.target, module.options.device));
  for (Function& function : module.entries) {
    const Estimate& figures = function.estimate.emplace(Estimator(machine, remarks).estimate(function));
    if (remarks)
      remarks->push_back(fmt::format("the entry {} is estimated at {:.1f} us, against a lower bound of {:.1f} us",
                                     quote(function.name), figures.latency_us, figures.lower_bound_us));
  }
}

}  // namespace

void record_estimates(Module& module) { estimate(module, nullptr); }

void list_estimates(Module& module, Remarks& remarks) { estimate(module, &remarks); }

}  // namespace tessel
