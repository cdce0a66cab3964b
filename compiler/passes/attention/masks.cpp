// Splits a dense mask into a band, the mask within it and the mask outside it. That is exact for any band, so the band
// may come from a guess. Only leaving out the outside, or `keep`, needs proof that no query loses all its keys.

#include "compiler/passes/attention/masks.h"

#include <algorithm>

#include "compiler/ops/build.h"
#include "compiler/passes/attention/attention.h"
#include "compiler/passes/attention/diagonals.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

/// A mask below the first is meant to hide its key, and one above the second to keep it. Moderate scores cannot make up
/// for the gap. The mildest fill in use for causality is -1e4.
constexpr double kMasked = -5e3, kLive = -1e3;

struct Band {
  int64_t low = 0, high = -1;

  bool operator()(int64_t diagonal) const { return low <= diagonal && diagonal <= high; }
};

/// The narrowest band that holds every key that is not masked.
Band live_band(Diagonals& diagonals, Value bias) {
  Band band{diagonals.first(), diagonals.last()};
  while (band.low <= band.high && diagonals.bounds(bias, band.low).high <= kMasked) ++band.low;
  while (band.low <= band.high && diagonals.bounds(bias, band.high).high <= kMasked) --band.high;
  return band.low <= band.high ? band : Band{diagonals.first(), diagonals.last()};
}

bool every_query_keeps_a_key(Diagonals& proven, const Attention& attention, Band band) {
  // Diagonal d has a key for the queries from -d to keys - 1 - d.
  int64_t covered = 0;
  for (int64_t diagonal = band.high; diagonal >= band.low && -diagonal <= covered; --diagonal)
    if (proven.bounds(attention.bias, diagonal).low >= kLive) covered = attention.keys() - diagonal;
  return covered >= attention.queries();
}

Attention with_band(Attention attention, Scores scores) {
  const Value mask = attention.bias;
  Diagonals::Setup setup{.queries = attention.queries(), .keys = attention.keys(), .optimistic = true};
  Diagonals likely(setup);
  Band band = live_band(likely, mask);
  if (const auto shifted = likely.with_position()) {
    Diagonals at_run_time(*shifted);
    if (const Band found = live_band(at_run_time, mask); found.high < at_run_time.last()) {
      band = found;
      setup = *shifted;
    }
  }
  setup.optimistic = false;
  Diagonals proven(setup);
  auto outside = [&](int64_t diagonal) { return !band(diagonal); };
  const bool rows_live = !setup.position && every_query_keeps_a_key(proven, attention, band);
  const double hidden = !rows_live ? -INFINITY : scores == Scores::Moderate ? kMasked : -kAbsorbing;
  auto has_no_weight = [&](Interval bias) { return bias.high <= hidden; };

  if (band.low > proven.first()) attention.band_low = band.low;
  if (band.high < proven.last()) attention.band_high = band.high;
  if (setup.position)
    attention.position =
        reshape(setup.position, setup.position.elements() == 1 ? Shape{} : Shape{setup.position.elements()});
  attention.bias = proven.restricted(mask, band);
  if (attention.banded() && !has_no_weight(proven.bounds(mask, outside)))
    attention.outside = proven.restricted(mask, outside);
  if (attention.keep)
    attention.keep = proven.restricted(attention.keep,
                                       [&](int64_t diagonal) { return !has_no_weight(proven.bounds(mask, diagonal)); });
  return attention;
}

/// Whether `mask` masks every key for which the truth value `condition` is `value`.
bool masks_where(const Attention& attention, Value mask, Value condition, bool value) {
  condition = View::trace(condition).source;
  const Op* op = condition.op();
  if (op && op->is("not")) return masks_where(attention, mask, op->operand(0), !value);
  Diagonals diagonals({.queries = attention.queries(), .keys = attention.keys(), .optimistic = true});
  diagonals.assume(condition, value);
  if (diagonals.bounds(mask, [](int64_t) { return true; }).high <= kMasked) return true;
  return op && op->is(value ? "or" : "and") &&
         std::ranges::all_of(op->operands(), [&](Value part) { return masks_where(attention, mask, part, value); });
}

}  // namespace

void analyze_masks(Function& function, Scores scores) {
  // Layers share their mask, and so share what is made of it.
  std::map<std::array<int64_t, 4>, Attention> analyzed;
  for (Op* op : function.body().ops()) {
    if (!op->is("sdpa")) continue;
    Attention attention = Attention::of(*op);
    if (!attention.bias || attention.banded() || op->result().elements() == 0 || attention.keys() == 0) continue;
    const Builder builder(*op);
    const std::array key{attention.bias.id(), attention.keep ? attention.keep.id() : -1, attention.queries(),
                         attention.keys()};
    if (!analyzed.contains(key)) analyzed.emplace(key, with_band(attention, scores));
    const Attention& masks = analyzed.at(key);
    for (const auto part : {&Attention::bias, &Attention::outside, &Attention::keep, &Attention::position})
      attention.*part = masks.*part;
    attention.band_low = masks.band_low;
    attention.band_high = masks.band_high;
    op->result().replace_uses_with(cast(attention.build(), op->result().dtype()));
  }
}

std::optional<Attention> without_keep(Attention attention) {
  if (!attention.keep) return attention;
  if (!attention.bias || !masks_where(attention, attention.build_mask(), attention.keep, false)) return std::nullopt;
  attention.q = attention.q * reduce("max", cast(attention.keep, attention.q.dtype()), {3});
  attention.keep = {};
  return attention;
}

}  // namespace tessel
