#include "compiler/device/legality.h"

#include <unordered_map>

#include "compiler/device/rules.h"

namespace tessel {
namespace {

using enum Reach;
using namespace rules;

enum class Pages : uint8_t { Either, Tiled };

struct Row {
  std::string_view op;
  Reach operands;
  Reach results;
  Pages pages;
  Rule* rule;
  std::vector<std::string_view> configs{};
};

Verdict needs_nothing(const DeviceCall&) { return {}; }

const std::vector<std::string_view> kMatmulConfigs{"Matmul2D", "Matmul1D", "MatmulBatched", "MatmulDramSharded"};

// clang-format off
const Row kElementwiseRow{"", Sharded, Sharded, Pages::Tiled, elementwise};

const Row kRows[] = {
    // op                operands     results      pages          rule           configs
    {"constant",         Dram,        Dram,        Pages::Either, needs_nothing},
    {"to_device",        Dram,        Dram,        Pages::Either, needs_nothing},
    {"to_host",          Dram,        Dram,        Pages::Either, needs_nothing},
    {"load_state",       Dram,        Dram,        Pages::Either, needs_nothing},
    {"store_state",      Dram,        Dram,        Pages::Either, needs_nothing},
    {"for",              Dram,        Dram,        Pages::Either, needs_all_l1},
    {"move",             Sharded,     Sharded,     Pages::Either, move},
    {"to_layout",        Interleaved, Interleaved, Pages::Either, to_layout},
    {"cast",             Sharded,     Sharded,     Pages::Either, cast},
    {"reshape",          Sharded,     Sharded,     Pages::Either, reshape},
    {"transpose",        Interleaved, Interleaved, Pages::Either, transpose},
    {"slice",            Interleaved, Interleaved, Pages::Either, slice},
    {"concat",           Interleaved, Interleaved, Pages::Either, concat},
    {"broadcast",        Interleaved, Interleaved, Pages::Either, broadcast},
    {"pad",              Interleaved, Interleaved, Pages::Either, pad},
    {"embedding",        Interleaved, Interleaved, Pages::Either, embedding},
    {"gather_elements",  Dram,        Dram,        Pages::Either, needs_all_l1},
    {"cumsum",           Dram,        Dram,        Pages::Tiled,  needs_all_l1},
    {"argmax",           Dram,        Dram,        Pages::Either, needs_all_l1},
    {"reduce_sum",       Interleaved, Interleaved, Pages::Tiled,  reduce},
    {"reduce_mean",      Interleaved, Interleaved, Pages::Tiled,  reduce},
    {"reduce_max",       Interleaved, Interleaved, Pages::Tiled,  reduce},
    {"reduce_min",       Interleaved, Interleaved, Pages::Tiled,  reduce},
    {"softmax",          Sharded,     Sharded,     Pages::Tiled,  softmax},
    {"layer_norm",       Sharded,     Sharded,     Pages::Tiled,  norm,          {"ShardedNorm"}},
    {"rms_norm",         Sharded,     Sharded,     Pages::Tiled,  norm,          {"ShardedNorm"}},
    {"matmul",           Sharded,     Sharded,     Pages::Tiled,  matmul,        kMatmulConfigs},
    {"linear",           Sharded,     Sharded,     Pages::Tiled,  matmul,        kMatmulConfigs},
    {"rotary",           Interleaved, Interleaved, Pages::Tiled,  rotary},
    {"split_heads",      Interleaved, Interleaved, Pages::Tiled,  split_heads},
    {"concat_heads",     Interleaved, Interleaved, Pages::Tiled,  concat_heads},
    {"sdpa",             Interleaved, Interleaved, Pages::Tiled,  sdpa,          {"Sdpa"}},
    {"sdpa_decode",      Dram,        Interleaved, Pages::Tiled,  sdpa_decode,   {"Sdpa"}},
    {"conv2d",           Sharded,     Sharded,     Pages::Either, conv,          {"Conv2d"}},
    {"max_pool2d",       Sharded,     Sharded,     Pages::Either, pool},
    {"avg_pool2d",       Sharded,     Sharded,     Pages::Either, pool},
};
// clang-format on

/// Null for an op that the device lacks.
const Row* find_row(const OpCall& op) {
  static const auto by_op = [] {
    std::unordered_map<const OpDef*, const Row*> rows;
    for (const OpDef& def : all_ops()) {
      const Row* row = std::ranges::find(kRows, def.name, &Row::op);
      if (row != std::end(kRows)) rows[&def] = row;
      if (def.has(OpDef::kElementwise)) rows.try_emplace(&def, &kElementwiseRow);
    }
    return rows;
  }();
  const auto found = by_op.find(op.def);
  return found == by_op.end() ? nullptr : found->second;
}

std::string_view tensor_fault(const DeviceCall& call, const TensorType& type, Reach reach, Pages pages) {
  const Layout& layout = type.layout;
  if (!layout.on_device()) return {};
  if (pages == Pages::Tiled && !is_tiled(type)) return "the op works on tiles";
  if (layout.buffer == Buffer::L1 && reach == Dram) return "the op needs this tensor in DRAM";
  if (layout.buffer == Buffer::L1 && layout.sharded() && reach != Sharded) return "the op takes no shards here";
  const bool may_span_banks =
      call.op.is("constant") || (call.config.kind == "MatmulDramSharded" && &type == call.operand(1));
  if (layout.buffer == Buffer::Dram && layout.sharded() && !may_span_banks)
    return "only the weight of a DRAM-sharded matmul is sharded in DRAM";
  return layout_fault(type, call.device);
}

std::string_view config_fault(const DeviceCall& call, const Row& row) {
  if (!call.config) return {};
  if (std::ranges::count(row.configs, call.config.kind) == 0) return "the op takes no config of this kind";
  if (!call.config.fields.has("grid_x")) return {};
  const Grid grid = config_grid(call.config);
  const bool fits = grid.x >= 1 && grid.y >= 1 && grid.x <= call.device.grid.x && grid.y <= call.device.grid.y;
  return fits ? "" : "the config's grid exceeds the device's";
}

}  // namespace

Verdict judge(const DeviceCall& call) {
  const Row* row = find_row(call.op);
  if (!row) return refuse("the device has no such op");
  std::string_view fault = config_fault(call, *row);
  for (const TensorType* operand : call.operands)
    if (operand && fault.empty()) fault = tensor_fault(call, *operand, row->operands, row->pages);
  for (const TensorType& result : call.results)
    if (fault.empty()) fault = tensor_fault(call, result, row->results, row->pages);
  return fault.empty() ? row->rule(call) : refuse(fault);
}

Verdict judge_in_empty_l1(const DeviceCall& call) {
  const Verdict verdict = judge(call);
  if (!verdict.legal()) return verdict;
  int64_t bytes = verdict.scratch_bytes + verdict.temporary_bytes;
  auto add = [&](const TensorType* type) {
    if (type && type->layout.buffer == Buffer::L1) bytes += bank_bytes(*type, call.device);
  };
  for (const TensorType* operand : call.operands) add(operand);
  for (const TensorType& result : call.results) add(verdict.view ? nullptr : &result);
  return bytes <= call.device.l1_usable_bytes() ? verdict : refuse("its tensors and scratch exceed L1");
}

Reach operand_reach(const OpCall& op) { return find_row(op) ? find_row(op)->operands : Dram; }
Reach result_reach(const OpCall& op) { return find_row(op) ? find_row(op)->results : Dram; }

}  // namespace tessel
