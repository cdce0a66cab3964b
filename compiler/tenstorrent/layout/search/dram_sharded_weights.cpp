#include "compiler/tenstorrent/layout/search/dram_sharded_weights.h"

#include <algorithm>
#include <cmath>

#include "compiler/tenstorrent/layout/search/operand_options.h"

namespace tessel::search {
namespace {

struct SharedWeight {
  Value weight;
  std::vector<const Op*> readers;
};

std::vector<SharedWeight> find_shared_weights(const Module& module) {
  std::vector<SharedWeight> all;
  std::unordered_map<size_t, std::vector<size_t>> by_hash;
  for (const Function& function : module.entries) {
    for (const Op* op : function.all_ops()) {
      if (!op->weight || op->result().layout().page != Page::Tile || op->result().rank() != 2) continue;
      std::vector<size_t>& alike = by_hash[hash_weight(op->weight)];
      auto found =
          std::ranges::find_if(alike, [&](size_t i) { return same_weight(all[i].weight.weight(), op->weight); });
      if (found == alike.end()) {
        found = alike.insert(alike.end(), all.size());
        all.push_back({op->result()});
      }
      all[*found].readers.append_range(op->result().users());
    }
  }
  return all;
}

}  // namespace

Layouts with_dram_sharded_weight(const Op& op, const Device& device) {
  Layouts layouts = operand_layouts(op);
  for (const size_t i : std::initializer_list<size_t>{ops::linear.weight, ops::linear.bias})
    if (op.operand(i) && op.operand(i).weight()) layouts[i] = across_dram_banks(op.operand(i).type(), device);
  return layouts;
}

WeightLayouts weight_layouts(const Module& module, Candidates& candidates) {
  std::map<std::pair<const OpCandidates*, bool>, double> known;
  auto fastest = [&](const Op& op, bool dram_sharded) {
    OpCandidates& own = candidates.of(op);
    const auto [us, is_new] = known.try_emplace({&own, dram_sharded}, INFINITY);
    if (!is_new) return us->second;
    OperandOptions options(op, own, candidates);
    for (const Choices* choices :
         options.legal_choices(dram_sharded ? with_dram_sharded_weight(op, candidates.device) : operand_layouts(op)))
      for (const Choice& choice : *choices) us->second = std::min(us->second, choice.us);
    return us->second;
  };

  WeightLayouts layouts;
  for (const SharedWeight& shared : find_shared_weights(module)) {
    const auto& [weight, readers] = shared;
    auto multiplies_by_it = [&](const Op* op) {
      auto is_it = [&](Value x) { return x && x.weight() && same_weight(x.weight(), shared.weight.weight()); };
      return is_product(*op) && is_it(op->operand(1)) && std::ranges::count_if(op->operands(), is_it) == 1 &&
             is_movable(op->operand(0)) && is_movable(op->result());
    };
    auto has_one_row = [](const Op* op) { return tile_extent(op->operand(0).type()).height == 1; };
    if (weight.elements() == 0 || !std::ranges::all_of(readers, multiplies_by_it) ||
        std::ranges::none_of(readers, has_one_row))
      continue;
    if (const Op* only = readers.front(); readers.size() == 1) {
      layouts[only] = {with_dram_sharded_weight(*only, candidates.device), operand_layouts(*only)};
      continue;
    }
    // Compare the time per row, since a decode step runs once for each token and a prefill once for many.
    auto rows = [](const Op* op) { return op->operand(0).elements() / op->operand(0).dim(-1); };
    double gain = 0;
    for (const Op* op : readers) gain += (fastest(*op, false) - fastest(*op, true)) / std::max<int64_t>(rows(op), 1);
    if (gain > 0)
      for (const Op* op : readers) layouts[op] = {with_dram_sharded_weight(*op, candidates.device)};
  }
  return layouts;
}

}  // namespace tessel::search
