#include "compiler/tenstorrent/layout/search/banked_weights.h"

#include <algorithm>
#include <cmath>

#include "compiler/tenstorrent/layout/search/menu.h"

namespace tessel::search {
namespace {

struct Sharers {
  Value weight;
  std::vector<const Op*> readers;
};

std::vector<Sharers> find_sharers(const Module& module) {
  std::vector<Sharers> all;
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

Layouts with_banked_weight(const Op& op, const Device& device) {
  Layouts layouts = operand_layouts(op);
  for (const size_t i : {1, 2})
    if (op.operand(i) && op.operand(i).weight()) layouts[i] = across_dram_banks(op.operand(i).type(), device);
  return layouts;
}

WeightLayouts weight_layouts(const Module& module, Candidates& candidates) {
  std::map<std::pair<const OpCandidates*, bool>, double> known;
  auto fastest = [&](const Op& op, bool banked) {
    OpCandidates& own = candidates.of(op);
    const auto [us, is_new] = known.try_emplace({&own, banked}, INFINITY);
    if (!is_new) return us->second;
    Menu menu(op, own, candidates);
    for (const Choices* choices :
         menu.readings(banked ? with_banked_weight(op, candidates.device) : operand_layouts(op)))
      for (const Choice& choice : *choices) us->second = std::min(us->second, choice.us);
    return us->second;
  };

  WeightLayouts layouts;
  for (const Sharers& sharers : find_sharers(module)) {
    const auto& [weight, readers] = sharers;
    auto multiplies_by_it = [&](const Op* op) {
      auto is_it = [&](Value x) { return x && x.weight() && same_weight(x.weight(), sharers.weight.weight()); };
      return is_product(*op) && is_it(op->operand(1)) && std::ranges::count_if(op->operands(), is_it) == 1 &&
             is_movable(op->operand(0)) && is_movable(op->result());
    };
    auto has_one_row = [](const Op* op) { return tile_extent(op->operand(0).type()).height == 1; };
    if (weight.elements() == 0 || !std::ranges::all_of(readers, multiplies_by_it) ||
        std::ranges::none_of(readers, has_one_row))
      continue;
    if (const Op* only = readers.front(); readers.size() == 1) {
      layouts[only] = {with_banked_weight(*only, candidates.device), operand_layouts(*only)};
      continue;
    }
    // A step of one row runs once for each row that a longer call takes at once.
    auto rows = [](const Op* op) { return op->operand(0).elements() / op->operand(0).dim(-1); };
    double gain = 0;
    for (const Op* op : readers) gain += (fastest(*op, false) - fastest(*op, true)) / std::max<int64_t>(rows(op), 1);
    if (gain > 0)
      for (const Op* op : readers) layouts[op] = {with_banked_weight(*op, candidates.device)};
  }
  return layouts;
}

}  // namespace tessel::search
