#include "compiler/tenstorrent/ops/legality.h"

#include "compiler/tenstorrent/ops/records.h"

namespace tessel {
namespace {

using namespace rules;

bool may_span_banks(const DeviceCall& call, const TensorType& type) {
  const bool is_product = call.op.is(ops::matmul, ops::linear);
  return call.op.is(ops::constant) || (is_product && (&type == call.operand(1) || &type == call.operand(2)));
}

std::string_view tensor_fault(const DeviceCall& call, const TensorType& type, Reach reach, Pages pages) {
  const Layout& layout = type.layout;
  if (!layout.on_device()) return {};
  if (pages == Pages::Tiled && !is_tiled(type)) return "the op works on tiles";
  if (layout.buffer == Buffer::L1 && reach == Dram) return "the op needs this tensor in DRAM";
  if (layout.buffer == Buffer::L1 && layout.sharded() && reach != Sharded) return "the op takes no shards here";
  if (layout.sharded() && !is_tiled(type) && pages != Pages::Any) return "the op takes no row-major shards";
  if (layout.buffer == Buffer::Dram && layout.sharded() && !may_span_banks(call, type))
    return "only a product's weight and bias are sharded in DRAM";
  return layout_fault(type, call.device);
}

bool keeps_dtype(const DeviceCall& call) {
  return !call.operand(0) ||
         std::ranges::all_of(call.results, [&](const TensorType& result) { return result.dtype == call.in().dtype; });
}

std::string_view config_fault(const DeviceCall& call, const DeviceOp& record) {
  if (!call.config) return {};
  if (!record.configs || !std::ranges::contains(record.configs->kinds, call.config.kind))
    return "the op takes no config of this kind";
  if (!call.config.fields.has("grid_x")) return {};
  const Grid grid = config_grid(call.config);
  const bool fits = grid.x >= 1 && grid.y >= 1 && grid.x <= call.device.grid.x && grid.y <= call.device.grid.y;
  return fits ? "" : "the config's grid exceeds the device's";
}

}  // namespace

Verdict judge(const DeviceCall& call) {
  const DeviceOp* record = find_device_op(call.op.def);
  if (!record) return refuse("the device has no such op");
  if (!keeps_dtype(call) && !record->converts) return refuse("the result has the first operand's dtype");
  if (!call.op.is(ops::constant) && std::ranges::contains(call.results, DType::BFP4, &TensorType::dtype))
    return refuse("only weights are bfp4");
  std::string_view fault = config_fault(call, *record);
  for (const TensorType* operand : call.operands)
    if (operand && fault.empty()) fault = tensor_fault(call, *operand, record->operands, record->pages);
  for (const TensorType& result : call.results)
    if (fault.empty()) fault = tensor_fault(call, result, record->results, record->pages);
  return fault.empty() ? record->legal(call) : refuse(fault);
}

int64_t l1_bytes_needed(const DeviceCall& call, const Verdict& verdict) {
  int64_t bytes = verdict.scratch_bytes + round_up(verdict.temporary_bytes, call.device.dram_alignment);
  auto add = [&](const TensorType* type) {
    if (type && type->layout.buffer == Buffer::L1) bytes += bank_bytes(*type, call.device);
  };
  for (const TensorType* operand : call.operands) add(operand);
  for (const TensorType& result : call.results) add(verdict.view ? nullptr : &result);
  return bytes;
}

Verdict judge_in_empty_l1(const DeviceCall& call) {
  const Verdict verdict = judge(call);
  const bool overflows = verdict.legal() && l1_bytes_needed(call, verdict) > call.device.l1_usable_bytes();
  return overflows ? refuse("its tensors and scratch exceed L1") : verdict;
}

Reach operand_reach(const OpCall& op) { return find_device_op(op.def) ? find_device_op(op.def)->operands : Dram; }
Reach result_reach(const OpCall& op) { return find_device_op(op.def) ? find_device_op(op.def)->results : Dram; }

}  // namespace tessel
