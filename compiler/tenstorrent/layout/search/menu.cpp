#include "compiler/tenstorrent/layout/search/menu.h"

#include <algorithm>
#include <utility>

namespace tessel {
namespace {

/// With more operands than this, as a long concat has, they all move or none does.
constexpr size_t kMostMovedSingly = 8;

bool touches_state(const Op& op) { return op.body || op.has(OpDef::kStateful); }

}  // namespace

bool is_movable(Value value) {
  const Op* source = value ? value.op() : nullptr;
  if (!source || !value.layout().on_device() || source->weight || touches_state(*source)) return false;
  const Block& top = value.block().function().body();
  return &value.block() == &top && std::ranges::none_of(value.users(), [&](const Op* user) {
    return &user->block() != &top || user->body || user->is(ops::return_, ops::store_state);
  });
}

Ints operand_roles(const Op& op) {
  Ints roles;
  std::unordered_map<Value, int64_t> first;
  for (Value operand : op.operands())
    roles.push_back(is_movable(operand) ? first.try_emplace(operand, roles.size()).first->second : -1);
  return roles;
}

Menu::Menu(const Op& op, OpCandidates& own, Candidates& all)
    : device_(all.device), own_(own), operands_(CallTypes(op).operands), roles_(operand_roles(op)) {
  auto size = [&](size_t i) { return roles_[i] < 0 ? 0 : operands_[i].elements(); };
  for (size_t i = 1; i < roles_.size() && !is_product(op); ++i)
    if (size(i) > size(lead_)) lead_ = i;
  if (roles_.empty() || size(lead_) == 0 || operand_reach(op) != Reach::Sharded) return;
  const TensorType& lead = operands_[lead_];
  const Pins& pins = own.pins;
  shards_ = pins.pins_memory() || pins.pins_config() ? sharded_layouts(lead, device_) : all.pool(lead);
  if (pins.shard && lead.layout.page == Page::Tile)
    for (const Layout& layout : all.pool(lead))
      shards_.push_back(
          with_shards(lead, layout.sharding, {ceil_div((*pins.shard)[0], kTile), shard_tiles(layout).width}, device_));
  // A strided window needs its image on no more cores than its result can fill.
  if (!op.attrs.has(attr::image)) return;
  for (const Layout& layout : sharded_layouts(lead, device_)) {
    const bool suits = std::ranges::any_of(all.pool(op.result().type()), [&](const Layout& result) {
      return result.sharding == layout.sharding && shard_counts(result) == shard_counts(layout);
    });
    if (suits) shards_.push_back(layout);
  }
}

std::vector<Layouts> Menu::proposals(const Layouts& now) const {
  std::vector<Layouts> proposals{now};
  // Gives the movable operands their layouts in `layout_of`; one value has one layout.
  auto propose = [&](auto layout_of) {
    Layouts& layouts = proposals.emplace_back(now);
    for (size_t i = 0; i < now.size(); ++i)
      if (roles_[i] >= 0) layouts[i] = layout_of(static_cast<size_t>(roles_[i]));
  };
  auto unsharded = [&](size_t i) { return now[i].sharded() ? interleaved(now[i], Buffer::L1) : now[i]; };
  propose(unsharded);
  for (Buffer buffer : {Buffer::Dram, Buffer::L1}) {
    propose([&](size_t i) { return interleaved(now[i], buffer); });
    for (size_t one = 0; one < now.size() && now.size() <= kMostMovedSingly; ++one)
      if (roles_[one] >= 0) propose([&](size_t i) { return i == one ? interleaved(now[i], buffer) : now[i]; });
  }
  Layouts shards = shards_;
  for (size_t i = 0; i < now.size() && !shards_.empty(); ++i)
    if (now[i].sharded() && operands_[i].shape == operands_[lead_].shape) shards.push_back(now[i]);
  const bool alone = std::ranges::all_of(roles_, [&](int64_t role) { return role < 0 || std::cmp_equal(role, lead_); });
  for (const Layout& shard : shards) {
    propose([&](size_t i) { return i == lead_ ? shard : unsharded(i); });
    if (alone) continue;
    propose([&](size_t i) {
      if (operands_[i].shape == operands_[lead_].shape && now[i].page == shard.page) return shard;
      const bool follows = now[i].page == Page::Tile && operands_[i].elements() > 0;
      return follows ? split_into(operands_[i], shard.sharding, shard_counts(shard), device_) : unsharded(i);
    });
  }
  return proposals;
}

const std::vector<const Choices*>& Menu::readings(const Layouts& now) {
  const auto [known, is_new] = readings_.try_emplace(now);
  if (!is_new) return known->second;
  for (const Layouts& operands : proposals(now)) {
    const Choices* choices = &own_.given(operands);
    if (!choices->empty() && !std::ranges::contains(known->second, choices)) known->second.push_back(choices);
  }
  return known->second;
}

}  // namespace tessel
