#include "compiler/tenstorrent/ops/staging.h"

#include "compiler/tenstorrent/ops/blocks.h"
#include "compiler/tenstorrent/ops/rules.h"

namespace tessel {
namespace {

/// Blocks of a few rows of tiles come first. One row needs the least room for windows, and all of them for weights.
std::vector<ProgramConfig> configs_for(const OpCall& op, const Layout& result) {
  if (!op.is(ops::conv2d)) return {{}};
  std::vector<ProgramConfig> configs;
  const int64_t rows = shard_tiles(result).height;
  for (const int64_t block : {largest_divisor(rows, 8), int64_t{1}, rows})
    configs.push_back({"Conv2d", {{"act_block_h_override", block * kTile}}});
  return configs;
}

}  // namespace

DeviceCall Staging::call(const DeviceCall& in_dram, std::vector<const TensorType*>& operands) const {
  operands.assign(in_dram.operands.begin(), in_dram.operands.end());
  operands[0] = &image;
  return {in_dram.device, in_dram.op, operands, {&result, 1}, config};
}

bool is_staged(const DeviceCall& call) {
  return call.op.attrs.has(attr::image) && rules::all_in_dram(call) && !rules::is_global_average(call.op);
}

std::optional<Staging> stage(const DeviceCall& call, double share) {
  std::optional<Staging> least;
  std::vector<const TensorType*> operands;
  Staging staging{call.in(), call.out(), {}};
  for (const Layout& layout : sharded_layouts(call.in(), call.device)) {
    if (layout.sharding == Sharding::Width) continue;
    staging.image.layout = layout;
    staging.result.layout = rules::window_result(call, layout);
    for (ProgramConfig& config : configs_for(call.op, staging.result.layout)) {
      staging.config = std::move(config);
      const DeviceCall sharded = staging.call(call, operands);
      const Verdict verdict = judge(sharded);
      if (!verdict.legal()) break;
      staging.l1_bytes = l1_bytes_needed(sharded, verdict);
      if (!least || staging.l1_bytes < least->l1_bytes) least = staging;
      if (fits(least, call.device, share)) return least;
    }
  }
  return least;
}

}  // namespace tessel
