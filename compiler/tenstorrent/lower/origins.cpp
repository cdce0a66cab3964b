#include "compiler/tenstorrent/lower/origins.h"

#include "compiler/passes/view.h"
#include "compiler/tenstorrent/lower/device_forms.h"

namespace tessel {
namespace {

/// Models hide things with a power of ten from -10,000 down, or with the lowest number of a dtype.
bool is_mask(double number) {
  constexpr double kLowestF16 = -65504;
  return number <= -1e9 || number == kLowestF16 || (number <= -1e4 && std::fmod(std::log10(-number), 1) == 0);
}

bool is_large(Value x, const Ranges& ranges) {
  return (x.weight() ? largest_offset(ranges.of(x)) : magnitude(ranges.of(x))) > kOrdinary;
}

/// Whether an op of that kind reads the value, directly or after a few ops that are no layers.
bool is_soon_read_by(bool (*kind)(const Op&), Value x, int steps = 4) {
  return std::ranges::any_of(x.users(), [&](const Op* user) {
    const bool passes = moves_data(*user) || user->has(OpDef::kElementwise);
    return kind(*user) || (steps > 0 && passes && is_soon_read_by(kind, user->result(), steps - 1));
  });
}

bool attends(const Op& op) { return op.is(ops::sdpa, ops::sdpa_decode, ops::matmul); }

}  // namespace

double largest_offset(Interval constant) {
  return std::max(std::isfinite(constant.high) ? constant.high : 0, is_mask(constant.low) ? 0 : -constant.low);
}

bool pads_with_zeros(const Op& layer) {
  const auto pads = [&](const Key<Ints>& side) {
    return layer.attrs.has(side) && std::ranges::max(layer.attrs[side]) > 0;
  };
  return pads(attr::pads_before) || pads(attr::pads_after);
}

bool looks_up_embedding(const Op& op) {
  return is_gather(op) && op.operand(0).weight() && is_float(op.result().dtype());
}

Origins::Origins(const Block& block, const Ranges& ranges) : origins_(block.function().value_count()) {
  for (Value input : block.arguments()) origins_[input.id()].detailed = is_large(input, ranges);
  for (const Op* op : block.ops()) {
    if (op->weight) continue;
    Origin origin{.raw = (!is_layer(*op) || is_pool(*op)) && !op->is(ops::embedding) && !op->has(OpDef::kStateful)};
    for (Value x : op->operands()) {
      if (!x) continue;
      if (x.weight() && !is_layer(*op)) origins_[x.id()].detailed = is_large(x, ranges);
      origin.raw &= of(x).raw;
      origin.depth = std::max(origin.depth, of(x).depth);
    }
    origin.depth += multiplies(*op);
    if (origin.depth <= kShallow) origin.offset_layer = offset_layer(*op);
    if (looks_up_embedding(*op)) origin.raw = of(op->operand(0)).detailed;
    const bool is_whole = op->is(ops::floor, ops::ceil, ops::round);
    for (Value result : op->results()) {
      Origin& own = origins_[result.id()] = origin;
      own.raw |= !is_float(result.dtype());
      own.detailed = (!is_layer(*op) || op->is(ops::max_pool, ops::max_pool2d)) &&
                     (own.raw || is_whole || mixes_in_detail(*op)) && is_large(result, ranges);
    }
  }
}

bool Origins::has_offsets_along(Value x, int64_t along) const {
  const Op* layer = of(x).offset_layer;
  if (!layer) return false;
  const View view = View::trace_with_slices(x);
  const auto axes = view.axes();
  if (view.source.shape() != layer->result().shape() || !axes) return false;
  const int64_t axis = channel_axis(*layer), step = row_major_strides(view.source.shape())[axis];
  return std::ranges::all_of((*axes)[along], [&](Factor factor) {
    return view.source.dim(axis) == 1 || factor.size * factor.stride <= step ||
           factor.stride >= step * view.source.dim(axis);
  });
}

const Op* Origins::offset_layer(const Op& op) const {
  const auto is_constant = [](Value x) { return x.weight() != nullptr; };
  const bool is_product = multiplies(op) && !op.is(ops::sdpa, ops::sdpa_decode);
  const bool is_linear = is_product || moves_data(op) || is_pool(op) || is_reduction(op) ||
                         op.is(ops::add, ops::sub, ops::neg, ops::cast, ops::relu) ||
                         (op.is(ops::mul, ops::div) && std::ranges::any_of(op.operands(), is_constant));
  if (!is_linear || op.attrs.get(attr::activation, ops::relu) != ops::relu || (is_product && pads_with_zeros(op)))
    return nullptr;
  for (Value x : op.operands()) {
    if (!x || x.weight()) continue;
    if (is_product && (of(x).offset_layer || (of(x).raw && of(x).detailed))) return &op;
    if (of(x).offset_layer) return of(x).offset_layer;
  }
  return nullptr;
}

bool Origins::mixes_in_detail(const Op& op) const {
  return std::ranges::any_of(op.operands(), [&](Value x) {
    if (!x || !is_float(x.dtype()) || !of(x).detailed) return false;
    if (!of(x).raw) return true;
    // An input that runs on through residual connections is an activation like any other.
    if (op.is(ops::add, ops::sub))
      return x.weight() || x.elements() < op.result().elements() || of(op.result()).depth == 0 ||
             !is_soon_read_by(is_layer, op.result());
    // Earlier keys and values have been through their attention's rounding already.
    const bool selects = !op.has(OpDef::kElementwise) || op.is(ops::where, ops::maximum, ops::minimum);
    return selects && !is_soon_read_by(attends, op.result());
  });
}

}  // namespace tessel
