#include "compiler/tenstorrent/ops/legality.h"

#include <unordered_map>

#include "compiler/tenstorrent/ops/rules.h"

namespace tessel {
namespace {

using enum Reach;
using namespace rules;

/// `Either` takes row-major tensors only interleaved, and `Any` in shards too.
enum class Pages : uint8_t { Tiled, Either, Any };

struct Row {
  OpType op;
  Reach operands;
  Reach results;
  Pages pages;
  Rule* rule;
  std::vector<std::string_view> configs{};
};

Verdict needs_nothing(const DeviceCall&) { return {}; }

/// TTNN transposes the tensors first, and picks a kernel that streams if whole rows do not fit.
Verdict composite(const DeviceCall& call) {
  return {.scratch_bytes = call.device.l1_usable_bytes(), .copies_in_dram = true};
}

const std::vector<std::string_view> kMatmulConfigs{"Matmul2D", "Matmul1D", "MatmulBatched", "MatmulDramSharded"};

// clang-format off
const Row kElementwiseRow{{}, Sharded, Sharded, Pages::Tiled, elementwise};

const Row kRows[] = {
    // op                operands     results      pages          rule           configs
    {ops::constant,         Dram,        Dram,        Pages::Either, needs_nothing},
    {ops::to_device,        Dram,        Dram,        Pages::Either, needs_nothing},
    {ops::to_host,          Dram,        Dram,        Pages::Either, needs_nothing},
    {ops::load_state,       Dram,        Dram,        Pages::Either, needs_nothing},
    {ops::store_state,      Dram,        Dram,        Pages::Either, needs_nothing},
    {ops::for_,              Dram,        Dram,        Pages::Either, needs_all_l1},
    {ops::move,             Sharded,     Sharded,     Pages::Any,    move},
    {ops::copy,             Interleaved, Interleaved, Pages::Tiled,  copy},
    {ops::fill_padding,     Sharded,     Sharded,     Pages::Tiled,  fill_padding},
    {ops::to_layout,        Interleaved, Interleaved, Pages::Either, to_layout},
    {ops::cast,             Sharded,     Sharded,     Pages::Either, cast},
    {ops::reshape,          Sharded,     Sharded,     Pages::Either, reshape},
    {ops::transpose,        Interleaved, Interleaved, Pages::Either, transpose},
    {ops::slice,            Interleaved, Interleaved, Pages::Either, slice},
    {ops::concat,           Interleaved, Interleaved, Pages::Either, concat},
    {ops::broadcast,        Interleaved, Interleaved, Pages::Either, broadcast},
    {ops::pad,              Interleaved, Interleaved, Pages::Either, pad},
    {ops::embedding,        Interleaved, Interleaved, Pages::Either, embedding},
    {ops::gather_elements,  Dram,        Dram,        Pages::Either, composite},
    {ops::cumsum,           Dram,        Dram,        Pages::Tiled,  composite},
    {ops::argmax,           Dram,        Dram,        Pages::Either, needs_all_l1},
    {ops::reduce_sum,       Interleaved, Interleaved, Pages::Tiled,  reduce},
    {ops::reduce_mean,      Interleaved, Interleaved, Pages::Tiled,  reduce},
    {ops::reduce_max,       Interleaved, Interleaved, Pages::Tiled,  reduce},
    {ops::reduce_min,       Interleaved, Interleaved, Pages::Tiled,  reduce},
    {ops::softmax,          Sharded,     Sharded,     Pages::Tiled,  softmax},
    {ops::layer_norm,       Sharded,     Sharded,     Pages::Tiled,  norm,          {"ShardedNorm"}},
    {ops::rms_norm,         Sharded,     Sharded,     Pages::Tiled,  norm,          {"ShardedNorm"}},
    {ops::matmul,           Sharded,     Sharded,     Pages::Tiled,  matmul,        kMatmulConfigs},
    {ops::linear,           Sharded,     Sharded,     Pages::Tiled,  matmul,        kMatmulConfigs},
    {ops::rotary,           Interleaved, Interleaved, Pages::Tiled,  rotary},
    {ops::split_heads,      Interleaved, Interleaved, Pages::Tiled,  split_heads},
    {ops::concat_heads,     Interleaved, Interleaved, Pages::Tiled,  concat_heads},
    {ops::sdpa,             Interleaved, Sharded,     Pages::Either, sdpa,          {"Sdpa"}},
    {ops::sdpa_decode,      Sharded,     Interleaved, Pages::Either, sdpa_decode,   {"Sdpa"}},
    {ops::fill_cache,       Interleaved, Dram,        Pages::Either, fill_cache},
    {ops::update_cache,     Interleaved, Dram,        Pages::Either, update_cache},
    {ops::conv2d,           Sharded,     Sharded,     Pages::Any,    conv,          {"Conv2d"}},
    {ops::max_pool2d,       Sharded,     Sharded,     Pages::Any,    pool},
    {ops::avg_pool2d,       Sharded,     Sharded,     Pages::Any,    pool},
};
// clang-format on

/// Null for an op that the device lacks.
const Row* find_row(const OpCall& op) {
  static const auto by_op = [] {
    std::unordered_map<OpType, const Row*> rows;
    for (const Row& row : kRows) rows[row.op] = &row;
    for (const OpSemantics& each : all_ops())
      if (each.op->has(OpDef::kElementwise)) rows.try_emplace(each.op, &kElementwiseRow);
    return rows;
  }();
  const auto found = by_op.find(op.def);
  return found == by_op.end() ? nullptr : found->second;
}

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

/// Whether the op takes its result's dtype as an argument, or has one of its own.
bool converts(const OpCall& op) {
  static constexpr OpType kConverting[] = {ops::linear, ops::matmul,     ops::add,        ops::sub,  ops::mul,
                                           ops::conv2d, ops::max_pool2d, ops::avg_pool2d, ops::cast, ops::embedding,
                                           ops::argmax, ops::to_device,  ops::to_host,    ops::for_};
  return std::ranges::contains(kConverting, op.def);
}

bool keeps_dtype(const DeviceCall& call) {
  return !call.operand(0) ||
         std::ranges::all_of(call.results, [&](const TensorType& result) { return result.dtype == call.in().dtype; });
}

std::string_view config_fault(const DeviceCall& call, const Row& row) {
  if (!call.config) return {};
  if (!std::ranges::contains(row.configs, call.config.kind)) return "the op takes no config of this kind";
  if (!call.config.fields.has("grid_x")) return {};
  const Grid grid = config_grid(call.config);
  const bool fits = grid.x >= 1 && grid.y >= 1 && grid.x <= call.device.grid.x && grid.y <= call.device.grid.y;
  return fits ? "" : "the config's grid exceeds the device's";
}

}  // namespace

Verdict judge(const DeviceCall& call) {
  const Row* row = find_row(call.op);
  if (!row) return refuse("the device has no such op");
  if (!keeps_dtype(call) && !converts(call.op)) return refuse("the result has the first operand's dtype");
  if (!call.op.is(ops::constant) && std::ranges::contains(call.results, DType::BFP4, &TensorType::dtype))
    return refuse("only weights are bfp4");
  std::string_view fault = config_fault(call, *row);
  for (const TensorType* operand : call.operands)
    if (operand && fault.empty()) fault = tensor_fault(call, *operand, row->operands, row->pages);
  for (const TensorType& result : call.results)
    if (fault.empty()) fault = tensor_fault(call, result, row->results, row->pages);
  return fault.empty() ? row->rule(call) : refuse(fault);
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

Reach operand_reach(const OpCall& op) { return find_row(op) ? find_row(op)->operands : Dram; }
Reach result_reach(const OpCall& op) { return find_row(op) ? find_row(op)->results : Dram; }

}  // namespace tessel
