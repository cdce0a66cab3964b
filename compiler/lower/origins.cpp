#include "compiler/lower/origins.h"

#include "compiler/lower/device_forms.h"

namespace tessel {
namespace {

/// From here down, a constant hides something rather than measures it.
constexpr double kMask = -1e4;

bool is_large(Value x, const Ranges& ranges) {
  return (x.weight() ? largest_offset(ranges.of(x)) : magnitude(ranges.of(x))) > kOrdinary;
}

/// Directly, or after up to `moves` rearrangements.
bool is_read_by_layer(Value x, int moves = 4) {
  return std::ranges::any_of(x.users(), [&](const Op* user) {
    return is_layer(*user) || (moves > 0 && moves_data(*user) && is_read_by_layer(user->result(), moves - 1));
  });
}

}  // namespace

double largest_offset(Interval constant) {
  return std::max(std::isfinite(constant.high) ? constant.high : 0, constant.low > kMask ? -constant.low : 0);
}

bool looks_up_embedding(const Op& op) {
  return is_gather(op) && op.operand(0).weight() && is_float(op.result().dtype());
}

Origins::Origins(const Block& block, const Ranges& ranges) : origins_(block.function().value_count()) {
  for (Value input : block.arguments()) origins_[input.id()].detailed = is_large(input, ranges);
  for (const Op* op : block.ops()) {
    if (op->weight) continue;
    Origin origin{.raw = (!is_layer(*op) || is_pool(*op)) && !op->is("embedding") && !op->def->has(OpDef::kStateful)};
    for (Value x : op->operands()) {
      if (!x) continue;
      if (x.weight() && !is_layer(*op)) origins_[x.id()].detailed = is_large(x, ranges);
      origin.raw &= of(x).raw;
      origin.depth = std::max(origin.depth, of(x).depth);
    }
    origin.depth += multiplies(*op);
    if (looks_up_embedding(*op)) origin.raw = of(op->operand(0)).detailed;
    const bool is_whole = is_any(*op, {"floor", "ceil", "round"});
    for (Value result : op->results()) {
      Origin& own = origins_[result.id()] = origin;
      own.raw |= !is_float(result.dtype());
      own.detailed = !is_layer(*op) && (own.raw || is_whole || mixes_in_detail(*op)) && is_large(result, ranges);
    }
  }
}

// What a layer has rounded does not get better by meeting an input of its own shape, as in a residual connection.
bool Origins::mixes_in_detail(const Op& op) const {
  return std::ranges::any_of(op.operands(), [&](Value x) {
    if (!x || !is_float(x.dtype()) || !of(x).detailed) return false;
    if (!of(x).raw) return true;
    if (is_any(op, {"add", "sub"})) return x.weight() || x.elements() < op.result().elements();
    // Keys that are joined to earlier ones are rounded by their attention anyway.
    return (!op.def->has(OpDef::kElementwise) || op.is("where")) && !is_read_by_layer(op.result());
  });
}

}  // namespace tessel
