#include "compiler/cost/cost.h"

#include <unordered_map>

#include "compiler/cost/formulas.h"

namespace tessel {
namespace {

using namespace costs;

Cost nothing(const Machine&, const DeviceCall&) { return {}; }

Cost transfer(const Machine& machine, const DeviceCall& call) {
  const double bytes = stored_bytes(call.op.is("to_host") ? call.in() : call.out());
  return {.kernel_us = machine.transfer_us + bytes / (1000 * machine.pcie_gb_per_s), .dram_bytes = bytes};
}

/// How many products each element of the result sums up.
double terms_of(const DeviceCall& call) {
  if (call.results.empty() || call.out().elements() == 0) return 0;
  if (call.op.is("matmul") || call.op.is("linear")) return call.in().dim(-1);
  if (call.op.is("conv2d")) return static_cast<double>(call.in(1).elements()) / call.in(1).dim(0);
  return call.op.is("sdpa") || call.op.is("sdpa_decode") ? 2 * call.in(1).dim(2) * visible_share(call, 1) : 0;
}

/// The host is taken to read no more of an operand than it writes, and to multiply as one core with AVX2 does.
Cost on_host(const Machine& machine, const DeviceCall& call) {
  constexpr double kProductsPerUs = 50'000;
  if (call.op.def->has(OpDef::kView)) return {};
  double bytes = 0;
  for (const TensorType& result : call.results) bytes += 2.0 * stored_bytes(result);
  const double products = call.results.empty() ? 0 : terms_of(call) * call.out().elements();
  return {.kernel_us = machine.dispatch_us + bytes / (1000 * machine.host_gb_per_s) + products / kProductsPerUs};
}

// clang-format off
const std::unordered_map<std::string_view, Formula*> kFormulas{
    {"constant", nothing},      {"load_state", nothing},    {"store_state", nothing},
    {"to_device", transfer},    {"to_host", transfer},
    {"matmul", matmul},         {"linear", matmul},
    {"sdpa", sdpa},             {"sdpa_decode", sdpa_decode},
    {"conv2d", conv},           {"max_pool2d", pool},       {"avg_pool2d", pool},
    {"layer_norm", norm},       {"rms_norm", norm},         {"softmax", softmax},       {"rotary", rotary},
    {"reduce_sum", reduce},     {"reduce_mean", reduce},    {"reduce_max", reduce},     {"reduce_min", reduce},
    {"move", costs::move},      {"to_layout", to_layout},   {"reshape", reshape},       {"transpose", transpose},
    {"slice", rearrange},       {"concat", rearrange},      {"pad", rearrange},         {"broadcast", rearrange},
    {"split_heads", heads},     {"concat_heads", heads},    {"embedding", embedding},
    {"fill_cache", write_cache}, {"update_cache", write_cache}, {"copy", costs::move},
};
// clang-format on

bool touches_device(const DeviceCall& call) {
  return std::ranges::any_of(call.operands, [](const TensorType* x) { return x && x->layout.on_device(); }) ||
         std::ranges::any_of(call.results, [](const TensorType& x) { return x.layout.on_device(); });
}

}  // namespace

Cost& Cost::operator+=(const Cost& other) {
  kernel_us += other.kernel_us;
  halo_us += other.halo_us;
  dispatch_us += other.dispatch_us;
  dram_bytes += other.dram_bytes;
  return *this;
}

Cost cost_of(const Machine& machine, const DeviceCall& call, bool view) {
  if (view && (call.op.is("fill_padding") || call.op.is("pad"))) return fill_padding(machine, call);
  const bool writes_in_place = call.op.name().ends_with("_cache");
  if ((view && !writes_in_place) || call.results.empty() || call.out().elements() == 0) return {};
  const auto row = kFormulas.find(call.op.name());
  if (row != kFormulas.end() && row->second == nothing) return {};
  if (!touches_device(call)) return on_host(machine, call);
  if (row != kFormulas.end()) return row->second(machine, call);
  return call.op.def->has(OpDef::kElementwise) ? elementwise(machine, call) : stream(machine, call);
}

double least_products(const DeviceCall& call) {
  if (call.results.empty() || !call.out().layout.on_device()) return 0;
  return terms_of(call) * call.out().elements() / (kTile * kTile * kTile);
}

}  // namespace tessel
