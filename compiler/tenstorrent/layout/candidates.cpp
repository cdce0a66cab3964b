#include "compiler/tenstorrent/layout/candidates.h"

#include <algorithm>

#include "compiler/tenstorrent/layout/shortlist.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

Layout dram_unless_host(const Layout& layout) {
  return layout.on_device() ? interleaved(layout, Buffer::Dram) : layout;
}

bool same_but_for_placement(Value value, const TensorType& type) {
  static const TensorType kAbsentType;
  const TensorType& own = value ? value.type() : kAbsentType;
  return own.dtype == type.dtype && own.shape == type.shape &&
         dram_unless_host(own.layout) == dram_unless_host(type.layout);
}

Layouts layouts_of(const Types& types) {
  Layouts layouts;
  layouts.reserve(types.size());
  for (const TensorType& type : types) layouts.push_back(type.layout);
  return layouts;
}

/// Whether `a` is no slower than `b` and needs no more L1.
bool dominates(const Choice& a, const Choice& b) {
  return a.us <= b.us && a.needs.scratch_bytes <= b.needs.scratch_bytes &&
         a.needs.temporary_bytes <= b.needs.temporary_bytes;
}

bool within_reach(const OpCall& op, const CallTypes& types) {
  auto all_within = [](const Types& tensors, Reach reach) {
    return std::ranges::all_of(tensors, [&](const TensorType& type) { return reach_of(type.layout) <= reach; });
  };
  return all_within(types.operands, operand_reach(op)) && all_within(types.results, result_reach(op));
}

/// Why an offered config cannot take the pins; empty if it can.
std::string_view mismatch(const ProgramConfig& offered, const ProgramConfig& pinned) {
  if (pinned && pinned.kind != offered.kind) return "the op takes no config of this kind with these layouts";
  const bool known = std::ranges::all_of(pinned.fields, [&](auto& field) { return offered.fields.has(field.name); });
  return known ? "" : "the op's config has no such field";
}

}  // namespace

Reach reach_of(const Layout& layout) {
  if (layout.buffer != Buffer::L1) return Reach::Dram;
  return layout.sharded() ? Reach::Sharded : Reach::Interleaved;
}

Layouts operand_layouts(const Op& op) { return layouts_of(CallTypes(op).operands); }

uint64_t LayoutHash::operator()(const Layout& layout, uint64_t seed) const {
  const uint64_t kind = static_cast<uint64_t>(layout.buffer) * 4 + static_cast<uint64_t>(layout.sharding);
  uint64_t hash = seed * 0x9e3779b97f4a7c15 + (kind << 56) + (layout.shard[0] << 28) + layout.shard[1];
  for (int round = 0; round < 2; ++round) hash = (hash ^ (hash >> 31)) * 0xbf58476d1ce4e5b9;
  return hash ^ (hash >> 29);
}

uint64_t LayoutHash::operator()(const Layouts& layouts) const {
  uint64_t hash = 0;
  for (const Layout& layout : layouts) hash = (*this)(layout, hash);
  return hash;
}

OpCandidates::OpCandidates(const Op& op, Pins op_pins, Candidates& all)
    : pins(std::move(op_pins)), all_(all), call_{op.def, op.attrs, op.compute}, types_(op) {}

bool OpCandidates::describes(const Op& op) const {
  auto same = [](const Attribute& a, const Attribute& b) {
    return a == b || (a.name == attr::source.name && b.name == a.name);
  };
  return op.def == call_.def && std::ranges::equal(op.attrs, call_.attrs, same) && op.compute == call_.compute &&
         std::ranges::equal(op.operands(), types_.operands, same_but_for_placement) &&
         std::ranges::equal(op.results(), types_.results, same_but_for_placement);
}

void OpCandidates::try_result(const Layout& result, Choices& choices, std::vector<Refusal>* refusals) {
  if (pins.misses(result) > 0) return;
  for (TensorType& type : types_.results)
    if (type.layout.on_device()) type.layout = result.sharded() ? result : interleaved(type.layout, result.buffer);
  const bool tuned = all_.tuning == Tuning::Tuned;
  Choices found;
  std::string_view rule, config_fault;
  auto take = [&](const ProgramConfig& config) {
    const DeviceCall call = types_.call(all_.device, call_, config);
    Choice choice{.needs = judge_in_empty_l1(call)};
    if (rule.empty()) rule = choice.needs.broken_rule;
    if (!choice.needs.legal()) return false;
    if (tuned) {
      choice.us = cost_of(all_.machine, call, choice.needs.view).us();
      if (std::ranges::any_of(found, [&](const Choice& other) { return dominates(other, choice); })) return false;
      std::erase_if(found, [&](const Choice& other) { return dominates(choice, other); });
    }
    choice.config = config;
    found.push_back(std::move(choice));
    // A convolution's smaller blocks are kept too, in case other tensors leave no room for the first.
    return !tuned && config.kind != "Conv2d";
  };
  offer_configs(types_.call(all_.device, call_, pins.config), all_.tuning, [&](const ProgramConfig& offered) {
    if (!pins.pins_config()) return take(offered);
    if (const auto fault = mismatch(offered, pins.config); !fault.empty()) {
      config_fault = fault;
      return false;
    }
    ProgramConfig pinned = offered;
    for (const Attribute& field : pins.config.fields) pinned.fields.set(field);
    return take(pinned);
  });
  if (refusals && found.empty())
    refusals->push_back({result, rule.empty() ? config_fault : rule, rule.empty() || !within_reach(call_, types_)});
  std::ranges::stable_sort(found, {}, &Choice::us);
  for (Choice& choice : found) {
    choice.operands = layouts_of(types_.operands);
    choice.results = layouts_of(types_.results);
    choices.push_back(std::move(choice));
  }
}

Layouts OpCandidates::tuned_results(const TensorType& result, bool all) const {
  const Device& device = all_.device;
  const auto sharded = std::ranges::find_if(types_.operands, [](const TensorType& type) {
    return type.layout.sharded() && type.layout.buffer == Buffer::L1;
  });
  Layouts layouts = all || pins.pins_memory() ? sharded_layouts(result, device) : all_.shardings(result);
  if (pins.shard && pins.sharding != Sharding::Interleaved) {
    const Extent shard{ceil_div((*pins.shard)[0], kTile), ceil_div((*pins.shard)[1], kTile)};
    layouts = {with_shards(result, pins.sharding.value_or(Sharding::Block), shard, device)};
    if (!pins.sharding)
      for (Sharding kind : {Sharding::Height, Sharding::Width})
        layouts.push_back(with_shards(result, kind, shard, device));
  }
  if (sharded == types_.operands.end() || all || pins.pins_memory()) return layouts;

  // The result keeps each row on the operand's cores. Products and convolutions may split their columns differently.
  const Layout& operand = sharded->layout;
  const Extent parts = shard_counts(operand);
  Layouts matching{split_into(result, operand.sharding, parts, device)};
  if (call_.has(OpDef::kElementwise))  // it may also write over the NoC, which saves a move
    std::ranges::remove_copy(layouts, std::back_inserter(matching), Layout(matching.front()));
  if (!is_product(call_) && !call_.is(ops::conv2d)) return matching;
  for (const Layout& layout : layouts) {
    if (layout.sharding != operand.sharding) continue;
    const Layout respread = split_into(result, operand.sharding, {parts.height, shard_counts(layout).width}, device);
    if (!std::ranges::contains(matching, respread)) matching.push_back(respread);
  }
  return matching;
}

Choices OpCandidates::enumerate(const Layouts& operands, std::vector<Refusal>* refusals) {
  for (size_t i = 0; i < operands.size(); ++i) types_.operands[i].layout = operands[i];
  Choices choices;
  const TensorType result = types_.results.empty() ? TensorType() : types_.results.front();
  const bool tuned = all_.tuning == Tuning::Tuned, tiled = result.layout.page == Page::Tile;
  try_result(interleaved(result.layout, Buffer::Dram), choices, refusals);
  if (all_.tuning == Tuning::Defaults || !result.layout.on_device() || (!tiled && !tuned)) return choices;
  try_result(interleaved(result.layout, Buffer::L1), choices, refusals);
  if (!tiled || result.elements() == 0 || (result_reach(call_) != Reach::Sharded && !refusals)) return choices;
  if (tuned) {
    for (const Layout& layout : tuned_results(result, refusals != nullptr)) try_result(layout, choices, refusals);
    return choices;
  }

  // By default TTNN shards a result like its operand. The greedy policy tries other shardings only where that is
  // illegal, and for products.
  Layouts inherited;
  const size_t unsharded = choices.size();
  for (const Layout& operand : operands) {
    if (!operand.sharded() || operand.buffer != Buffer::L1) continue;
    const Layout layout = split_into(result, operand.sharding, shard_counts(operand), all_.device);
    if (!std::ranges::contains(inherited, layout)) try_result(inherited.emplace_back(layout), choices, refusals);
  }
  if (choices.size() > unsharded && !is_product(call_)) return choices;
  for (const Layout& layout : all_.shardings(result))
    if (!std::ranges::contains(inherited, layout)) try_result(layout, choices, refusals);
  return choices;
}

const Choices& OpCandidates::choices_for(const Layouts& operands) {
  const auto known = cache_.find(operands);
  return known != cache_.end() ? known->second : cache_[operands] = enumerate(operands);
}

const Choice& OpCandidates::in_dram(const Op& op) {
  Layouts operands = layouts_of(types_.operands);
  std::ranges::transform(operands, operands.begin(), dram_unless_host);
  const Choices& choices = choices_for(operands);
  if (!choices.empty() && (choices.front().results.empty() || choices.front().results.front().buffer != Buffer::L1))
    return choices.front();
  std::vector<Refusal> refusals;
  enumerate(operands, &refusals);
  fail("{} cannot run on {}, even with all its tensors in DRAM: {}", describe(op), all_.device.name,
       pins.misses(interleaved({}, Buffer::Dram)) > 0 ? "it is pinned to L1" : refusals.front().rule);
}

OpCandidates& Candidates::of(const Op& op) {
  const auto pinned = pins.find(&op);
  const Pins own = pinned == pins.end() ? Pins() : pinned->second;
  Ints key{&semantics(op.def) - all_ops().data()};
  for (const Values* values : {&op.operands(), &op.results()})
    for (Value value : *values)
      if (value) key.append_range(value.shape());
  for (const Attribute& attribute : op.attrs)
    if (const auto* integer = std::get_if<int64_t>(&attribute.value)) key.push_back(*integer);
  for (auto [known, end] = ops_.equal_range(key); known != end; ++known)
    if (known->second.describes(op) && known->second.pins == own) return known->second;
  return ops_.emplace(std::piecewise_construct, std::forward_as_tuple(key), std::forward_as_tuple(op, own, *this))
      ->second;
}

const Layouts& Candidates::shardings(const TensorType& type) {
  const auto [height, width] = physical_extent(type);
  const auto [known, is_new] =
      shardings_.try_emplace({height, width, type.layout.page == Page::Tile ? 0 : element_bytes(type.dtype)});
  if (is_new) {
    if (tuning == Tuning::Tuned)
      known->second = shortlist(type, device);
    else if (type.layout.page == Page::Tile)
      known->second = sharded_layouts(type, device);
    known->second.resize(std::min(std::ssize(known->second), max_layouts_));
  }
  return known->second;
}

}  // namespace tessel
