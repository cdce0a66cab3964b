#include "compiler/tenstorrent/cost/cost.h"

#include "compiler/tenstorrent/cost/formulas.h"
#include "compiler/tenstorrent/ops/device_op.h"

namespace tessel {
namespace {

using namespace costs;

/// How many products each element of the result sums up.
double terms_of(const DeviceCall& call) {
  if (call.results.empty() || call.out().elements() == 0) return 0;
  if (call.op.is(ops::matmul, ops::linear)) return call.in().dim(-1);
  if (call.op.is(ops::conv2d)) return static_cast<double>(call.in(1).elements()) / call.in(1).dim(0);
  return call.op.is(ops::sdpa, ops::sdpa_decode) ? 2 * call.in(1).dim(2) * visible_share(call, 1) : 0;
}

/// The host is taken to read no more of an operand than it writes, and to multiply as one core with AVX2 does.
Cost on_host(const Machine& machine, const DeviceCall& call) {
  constexpr double kProductsPerUs = 50'000;
  if (call.op.has(OpDef::kView)) return {};
  double bytes = 0;
  for (const TensorType& result : call.results) bytes += 2.0 * stored_bytes(result);
  const double products = call.results.empty() ? 0 : terms_of(call) * call.out().elements();
  return {.kernel_us = machine.dispatch_us + bytes / (1000 * machine.host_gb_per_s) + products / kProductsPerUs};
}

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
  if (view && (call.op.is(ops::fill_padding, ops::pad))) return fill_padding(machine, call);
  const bool writes_in_place = call.op.is(ops::fill_cache, ops::update_cache);
  if ((view && !writes_in_place) || call.results.empty() || call.out().elements() == 0) return {};
  const DeviceOp* record = find_device_op(call.op.def);
  if (record && record->cost == nothing) return {};
  if (!touches_device(call)) return on_host(machine, call);
  return (record ? record->cost : stream)(machine, call);
}

double least_products(const DeviceCall& call) {
  if (call.results.empty() || !call.out().layout.on_device()) return 0;
  return terms_of(call) * call.out().elements() / (kTile * kTile * kTile);
}

}  // namespace tessel
