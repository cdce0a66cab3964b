#include "runtime/device/padding_tracker.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/ops/families.h"

namespace tessel {
namespace {

/// Whether `view` has data where `other`, in the same buffer, has padding.
bool reaches_beyond(const TensorType& view, const TensorType& other) { return view.elements() > other.elements(); }

}  // namespace

PaddingTracker::State& PaddingTracker::state(const Operand& value) {
  const auto [known, is_new] = states_.try_emplace(value.id);
  if (is_new) known->second = {*value.type, std::make_shared<Ints>(1, value.id)};
  return known->second;
}

void PaddingTracker::write(const State& through, const Padding& written) {
  for (const int64_t id : *through.views) {
    State& view = states_.at(id);
    view.overwritten |= reaches_beyond(view.type, through.type) && view.type.padding != written;
    view.type.padding = either(view.type.padding, written);
  }
}

std::string PaddingTracker::run(const OpCall& op, std::span<const Operand> operands, std::span<const Operand> results) {
  std::vector<const TensorType*> types;
  for (const Operand& operand : operands) types.push_back(operand.type ? &state(operand).type : nullptr);
  std::string fault;
  std::vector<PaddingUse> uses;
  for (size_t i = 0; i < types.size(); ++i) {
    const PaddingNeed need = uses.emplace_back(padding_use(op, types, i)).need;
    if (!types[i]) continue;
    if (!satisfies(types[i]->padding, need))
      fault = fmt::format("it needs {} in the tile padding of operand {}, which is {}", need, i + 1, types[i]->padding);
    if (state(operands[i]).overwritten)
      fault = fmt::format("operand {} is a padded view, and another op has written over its new elements", i + 1);
  }

  std::vector<State> made;
  for (const Operand& result : results) {
    made.push_back({*result.type, op.attrs[attr::view] && !types.empty() && types[0] ? state(operands[0]).views
                                                                                     : std::make_shared<Ints>()});
    // A `pad` keeps its number even when it fills the last tile, so that writing it again does no harm.
    made.back().type.padding = op.is(ops::pad) ? Padding::of(number_attribute(op, attr::value).reals()[0])
                                               : padding_left(op, types, *result.type);
  }
  for (size_t i = 0; i < uses.size(); ++i)
    if (const auto& written = uses[i].written) write(state(operands[i]), *written);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!std::ranges::contains(*made[i].views, results[i].id)) made[i].views->push_back(results[i].id);
    states_[results[i].id] = std::move(made[i]);
  }
  return fault;
}

}  // namespace tessel
