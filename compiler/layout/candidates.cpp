#include "compiler/layout/candidates.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace tessel {
namespace {

Layout dram_unless_host(const Layout& layout) {
  return layout.on_device() ? interleaved(layout, Buffer::Dram) : layout;
}

bool same_but_for_placement(Value value, const TensorType& type) {
  const TensorType& own = value ? value.type() : TensorType();
  return own.dtype == type.dtype && own.shape == type.shape &&
         dram_unless_host(own.layout) == dram_unless_host(type.layout);
}

Layouts layouts_of(const Types& types) {
  Layouts layouts;
  for (const TensorType& type : types) layouts.push_back(type.layout);
  return layouts;
}

}  // namespace

Layouts operand_layouts(const Op& op) { return layouts_of(CallTypes(op).operands); }

size_t OpCandidates::Hash::operator()(const Layouts& layouts) const {
  size_t hash = 0;
  for (const Layout& layout : layouts)
    hash = (((hash * 31 + static_cast<size_t>(layout.buffer)) * 131 + layout.cores) * 8191 + layout.shard[0]) * 8191 +
           layout.shard[1];
  return hash;
}

OpCandidates::OpCandidates(const Op& op, Candidates& all)
    : all_(all), call_{op.def, op.attrs, op.compute}, types_(op) {}

bool OpCandidates::describes(const Op& op) const {
  return op.def == call_.def && op.attrs == call_.attrs && op.compute == call_.compute &&
         std::ranges::equal(op.operands(), types_.operands, same_but_for_placement) &&
         std::ranges::equal(op.results(), types_.results, same_but_for_placement);
}

void OpCandidates::try_result(const Layout& result, std::vector<Choice>& choices, std::vector<Refusal>* refusals) {
  for (TensorType& type : types_.results)
    if (type.layout.on_device()) type.layout = result.sharded() ? result : interleaved(type.layout, result.buffer);
  const size_t before = choices.size();
  std::string_view rule;
  offer_configs(types_.call(all_.device, call_, call_.config), all_.breadth, [&](const ProgramConfig& config) {
    const Verdict verdict = judge_in_empty_l1(types_.call(all_.device, call_, config));
    if (verdict.legal()) choices.push_back({layouts_of(types_.operands), layouts_of(types_.results), config, verdict});
    rule = verdict.broken_rule;
    // A convolution's smaller blocks are kept too, for when other tensors leave the first no room.
    return verdict.legal() && all_.breadth != Breadth::Tuned && config.kind != "Conv2d";
  });
  if (refusals && choices.size() == before) refusals->push_back({result, rule});
}

std::vector<Choice> OpCandidates::explore(const Layouts& operands, std::vector<Refusal>* refusals) {
  for (size_t i = 0; i < operands.size(); ++i) types_.operands[i].layout = operands[i];
  std::vector<Choice> choices;
  const TensorType result = types_.results.empty() ? TensorType() : types_.results.front();
  const bool tuned = all_.breadth == Breadth::Tuned, tiled = result.layout.page == Page::Tile;
  try_result(interleaved(result.layout, Buffer::Dram), choices, refusals);
  if (all_.breadth == Breadth::Defaults || !result.layout.on_device() || (!tiled && !tuned)) return choices;
  try_result(interleaved(result.layout, Buffer::L1), choices, refusals);
  if (!tiled || result.elements() == 0 || (result_reach(call_) != Reach::Sharded && !refusals)) return choices;

  // Left to itself, TTNN shards a result like an operand. The recipes ask for other shards only where it does not.
  Layouts inherited;
  const size_t unsharded = choices.size();
  for (const Layout& operand : operands) {
    if (!operand.sharded() || operand.buffer != Buffer::L1) continue;
    const Layout layout = split_into(result, operand.sharding, shard_counts(operand), all_.device);
    if (std::ranges::count(inherited, layout) == 0) try_result(inherited.emplace_back(layout), choices, refusals);
  }
  if (!tuned && choices.size() > unsharded && !call_.is("matmul") && !call_.is("linear")) return choices;
  for (const Layout& layout : all_.pool(result))
    if (std::ranges::count(inherited, layout) == 0) try_result(layout, choices, refusals);
  return choices;
}

const std::vector<Choice>& OpCandidates::given(const Layouts& operands) {
  const auto known = answers_.find(operands);
  return known != answers_.end() ? known->second : answers_[operands] = explore(operands);
}

const Choice& OpCandidates::in_dram(const Op& op) {
  Layouts operands = layouts_of(types_.operands);
  std::ranges::transform(operands, operands.begin(), dram_unless_host);
  const std::vector<Choice>& choices = given(operands);
  if (!choices.empty() && (choices.front().results.empty() || choices.front().results.front().buffer != Buffer::L1))
    return choices.front();
  std::vector<Refusal> refusals;
  explore(operands, &refusals);
  fail("{} cannot run on {}, even with all its tensors in DRAM: {}", describe(op), all_.device.name,
       refusals.front().rule);
}

OpCandidates& Candidates::of(const Op& op) {
  Ints key{op.def - all_ops().data()};
  for (const Values* values : {&op.operands(), &op.results()})
    for (Value value : *values)
      if (value) key.insert(key.end(), value.shape().begin(), value.shape().end());
  for (const Attribute& attribute : op.attrs)
    if (const auto* integer = std::get_if<int64_t>(&attribute.value)) key.push_back(*integer);
  for (auto [known, end] = ops_.equal_range(key); known != end; ++known)
    if (known->second.describes(op)) return known->second;
  return ops_.emplace(std::piecewise_construct, std::forward_as_tuple(key), std::forward_as_tuple(op, *this))->second;
}

const Layouts& Candidates::pool(const TensorType& type) {
  const Extent tiles = type.layout.page == Page::Tile ? tile_extent(type) : Extent();
  const auto [pool, is_new] = pools_.try_emplace({tiles.height, tiles.width});
  if (is_new) {
    pool->second = sharded_layouts(type, device);
    pool->second.resize(std::min(std::ssize(pool->second), max_layouts_));
  }
  return pool->second;
}

}  // namespace tessel
