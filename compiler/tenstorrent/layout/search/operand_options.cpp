#include "compiler/tenstorrent/layout/search/operand_options.h"

#include <algorithm>
#include <utility>

namespace tessel {
namespace {

/// If an op has more operands than this, as a long concat does, they are not moved one at a time.
constexpr size_t kMostMovedSingly = 8;

bool touches_state(const Op& op) { return op.body || op.has(OpDef::kStateful); }

Ints operand_aliases(const Op& op) {
  Ints aliases;
  std::unordered_map<Value, int64_t> first;
  for (Value operand : op.operands())
    aliases.push_back(is_movable(operand) ? first.try_emplace(operand, aliases.size()).first->second : -1);
  return aliases;
}

}  // namespace

bool is_movable(Value value) {
  const Op* source = value ? value.op() : nullptr;
  if (!source || !value.layout().on_device() || source->weight || touches_state(*source)) return false;
  const Block& top = value.block().function().body();
  return &value.block() == &top && std::ranges::none_of(value.users(), [&](const Op* user) {
    return &user->block() != &top || user->body || user->is(ops::return_, ops::store_state);
  });
}

OperandOptions::OperandOptions(const Op& op, OpCandidates& own, Candidates& all)
    : device_(all.device), own_(own), operands_(CallTypes(op).operands), aliases_(operand_aliases(op)) {
  auto size = [&](size_t i) { return aliases_[i] < 0 ? 0 : operands_[i].elements(); };
  for (size_t i = 1; i < aliases_.size() && !is_product(op); ++i)
    if (size(i) > size(lead_)) lead_ = i;
  if (aliases_.empty() || size(lead_) == 0 || operand_reach(op) != Reach::Sharded) return;
  const TensorType& lead = operands_[lead_];
  const Pins& pins = own.pins;
  lead_shardings_ = pins.pins_memory() || pins.pins_config() ? sharded_layouts(lead, device_) : all.shardings(lead);
  if (pins.shard && lead.layout.page == Page::Tile)
    for (const Layout& layout : all.shardings(lead))
      lead_shardings_.push_back(
          with_shards(lead, layout.sharding, {ceil_div((*pins.shard)[0], kTile), shard_tiles(layout).width}, device_));
  // A strided convolution or pool needs its image on no more cores than its result can fill.
  if (!op.attrs.has(attr::image)) return;
  for (const Layout& layout : sharded_layouts(lead, device_)) {
    const bool suits = std::ranges::any_of(all.shardings(op.result().type()), [&](const Layout& result) {
      return result.sharding == layout.sharding && shard_counts(result) == shard_counts(layout);
    });
    if (suits) lead_shardings_.push_back(layout);
  }
}

std::vector<Layouts> OperandOptions::layouts_to_try(const Layouts& current) const {
  std::vector<Layouts> all{current};
  // Operands that are the same value get the same layout.
  auto propose = [&](auto layout_of) {
    Layouts& layouts = all.emplace_back(current);
    for (size_t i = 0; i < current.size(); ++i)
      if (aliases_[i] >= 0) layouts[i] = layout_of(static_cast<size_t>(aliases_[i]));
  };
  auto unsharded = [&](size_t i) { return current[i].sharded() ? interleaved(current[i], Buffer::L1) : current[i]; };
  propose(unsharded);
  for (Buffer buffer : {Buffer::Dram, Buffer::L1}) {
    propose([&](size_t i) { return interleaved(current[i], buffer); });
    for (size_t one = 0; one < current.size() && current.size() <= kMostMovedSingly; ++one)
      if (aliases_[one] >= 0)
        propose([&](size_t i) { return i == one ? interleaved(current[i], buffer) : current[i]; });
  }
  Layouts shardings = lead_shardings_;
  for (size_t i = 0; i < current.size() && !lead_shardings_.empty(); ++i)
    if (current[i].sharded() && operands_[i].shape == operands_[lead_].shape) shardings.push_back(current[i]);
  const bool only_lead_moves =
      std::ranges::all_of(aliases_, [&](int64_t alias) { return alias < 0 || std::cmp_equal(alias, lead_); });
  for (const Layout& shard : shardings) {
    propose([&](size_t i) { return i == lead_ ? shard : unsharded(i); });
    if (only_lead_moves) continue;
    propose([&](size_t i) {
      if (operands_[i].shape == operands_[lead_].shape && current[i].page == shard.page) return shard;
      const bool follows = current[i].page == Page::Tile && operands_[i].elements() > 0;
      return follows ? split_into(operands_[i], shard.sharding, shard_counts(shard), device_) : unsharded(i);
    });
  }
  return all;
}

const std::vector<const Choices*>& OperandOptions::legal_choices(const Layouts& current) {
  const auto [known, is_new] = legal_choices_.try_emplace(current);
  if (!is_new) return known->second;
  for (const Layouts& operands : layouts_to_try(current)) {
    const Choices* choices = &own_.choices_for(operands);
    if (!choices->empty() && !std::ranges::contains(known->second, choices)) known->second.push_back(choices);
  }
  return known->second;
}

}  // namespace tessel
