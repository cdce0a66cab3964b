// Splits a dense mask into a band, the mask within it and the mask outside it. That is exact for any band, so the band
// may come from a guess. Only leaving out the outside, or `keep`, needs proof that no query loses all its keys.

#include "compiler/passes/attention/masks.h"

#include <algorithm>
#include <ranges>

#include "compiler/ops/build.h"
#include "compiler/passes/attention/attention.h"
#include "compiler/passes/attention/diagonals.h"
#include "compiler/passes/view.h"

namespace tessel {
namespace {

/// A mask below the first is meant to hide its key, and one above the second to keep it. The mildest fill in use for
/// causality is -1e4.
constexpr double kMasked = -5e3, kLive = -1e3;
/// A key this far below another has no weight in f32.
constexpr double kNoWeight = 128;

/// The largest scores for which a key with this mask has no weight beside a live one.
double most_scores(double fill) { return (kLive - kNoWeight - fill) / 2; }

/// The highest mask that is sure to hide a key up to the end of the band, and one after it.
struct Hiding {
  double earlier = -kAbsorbing, later = -kAbsorbing;
};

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

struct Split {
  Attention attention;
  /// The highest mask of the keys that a bound on the scores could hide; -inf if there are none.
  double mild_fill = -INFINITY;
};

Split with_band(Attention attention, Hiding hiding) {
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
  if (!rows_live) hiding = {-INFINITY, -INFINITY};
  auto has_weight = [&](int64_t diagonal) {
    return proven.bounds(mask, diagonal).high > (diagonal > band.high ? hiding.later : hiding.earlier);
  };

  const auto all = std::views::iota(proven.first(), proven.last() + 1);
  double mild_fill = -INFINITY;
  for (const int64_t diagonal : all)
    if (const double fill = proven.bounds(mask, diagonal).high; rows_live && fill <= kMasked && has_weight(diagonal))
      mild_fill = std::max(mild_fill, fill);

  if (band.low > proven.first()) attention.band_low = band.low;
  if (band.high < proven.last()) attention.band_high = band.high;
  if (setup.position)
    attention.position =
        reshape(setup.position, setup.position.elements() == 1 ? Shape{} : Shape{setup.position.elements()});
  attention.bias = proven.restricted(mask, band);
  if (std::ranges::any_of(all, [&](int64_t diagonal) { return outside(diagonal) && has_weight(diagonal); }))
    attention.outside = proven.restricted(mask, outside);
  if (attention.keep) attention.keep = proven.restricted(attention.keep, has_weight);
  return {attention, mild_fill};
}

/// Bounds on `mask` over the keys for which the truth value `condition` is `value`.
Interval mask_where(const Attention& attention, Value mask, Value condition, bool value) {
  condition = View::trace(condition).source;
  const Op* op = condition.op();
  if (op && op->is(ops::not_)) return mask_where(attention, mask, op->operand(0), !value);
  Diagonals diagonals({.queries = attention.queries(), .keys = attention.keys()});
  diagonals.assume(condition, value);
  return diagonals.bounds(mask, [](int64_t) { return true; });
}

/// Whether the keys that `keep` drops would have no weight if they kept their scores.
bool mask_hides_dropped_keys(const Attention& a, ScoreBounds& scores) {
  if (!a.bias) return false;
  const Value mask = a.build_mask();
  const double fill = mask_where(a, mask, a.keep, false).high;
  return fill <= kMasked && mask_where(a, mask, a.keep, true).low >= kLive && scores.are_within(a, most_scores(fill));
}

/// Lists each key twice: once as it is, for the queries that keep it, and once with a score of zero, for the others.
Attention with_dropped_keys_apart(Attention a) {
  Value mask = a.build_mask();
  mask = mask ? cast(mask, DType::F32) : Builder::of(a.q).scalar(DType::F32, 0);
  const Value hidden = scalar_like(mask, -INFINITY);
  a.bias = concat({where(a.keep, mask, hidden), where(a.keep, hidden, mask)}, 3);
  a.outside = a.position = {};
  a.band_low = a.band_high = std::nullopt;
  a.v = concat({a.v, a.v}, 2);
  a.k = pad(a.k, 2, 0, a.keys());
  return a;
}

}  // namespace

void analyze_masks(Function& function, bool generating) {
  ScoreBounds scores(function.body(), generating);
  // Layers share their mask, and so share what is made of it.
  std::map<std::array<int64_t, 4>, Split> analyzed;
  for (Op* op : function.body().ops()) {
    if (!op->is(ops::sdpa)) continue;
    Attention attention = Attention::of(*op);
    if (!attention.bias || attention.banded() || op->result().elements() == 0 || attention.keys() == 0) continue;
    const Builder builder(*op);
    const std::array key{attention.bias.id(), attention.keep ? attention.keep.id() : -1, attention.queries(),
                         attention.keys()};
    const Hiding hiding{.later = generating ? kMasked : -kAbsorbing};
    if (!analyzed.contains(key)) analyzed.emplace(key, with_band(attention, hiding));
    auto [masks, mild_fill] = analyzed.at(key);
    // Bounding the scores reads the weights, so it is left to the masks that it can help.
    if (mild_fill > -INFINITY && scores.are_within(attention, most_scores(mild_fill)))
      masks = with_band(attention, {mild_fill, std::max(hiding.later, mild_fill)}).attention;
    for (const auto part : {&Attention::bias, &Attention::outside, &Attention::keep, &Attention::position})
      attention.*part = masks.*part;
    attention.band_low = masks.band_low;
    attention.band_high = masks.band_high;
    op->result().replace_uses_with(cast(attention.build(), op->result().dtype()));
  }
}

Attention without_keep(Attention a, ScoreBounds& scores) {
  if (!a.keep) return a;
  // A key or a query of zeros has the scores that selecting the fill leaves.
  if (a.keep.dim(2) == 1 && (a.keep.dim(1) == 1 || a.keep.dim(1) == a.k.dim(1)))
    a.k = where(swap_axes(a.keep, 2, 3), a.k, scalar_like(a.k, 0));
  else if (a.keep.dim(3) == 1 || mask_hides_dropped_keys(a, scores))
    a.q = a.q * reduce(ops::reduce_max, cast(a.keep, a.q.dtype()), {3});
  else
    a = with_dropped_keys_apart(a);
  a.keep = {};
  return a;
}

}  // namespace tessel
