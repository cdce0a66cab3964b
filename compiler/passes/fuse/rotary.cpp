// The rotate-half form of rotary embedding, over a whole head or a leading part of it.

#include "compiler/ir/pattern.h"
#include "compiler/ops/build.h"
#include "compiler/passes/fuse/rules.h"

namespace tessel {
namespace {

const Pattern x = Pattern::variable(0), cosine = Pattern::variable(1), sine = Pattern::variable(2),
              front = Pattern::variable(3), back = Pattern::variable(4), turned = Pattern::variable(5);

/// A run of a tensor's last axis.
struct Channels {
  Value source;
  int64_t start = 0;
  int64_t size = 0;

  static Channels of(Value value) {
    const Op* cut = value.defined_by(ops::slice);
    if (!cut || cut->attrs[attr::axis] != value.rank() - 1 || cut->attrs.has(attr::step))
      return {value, 0, value.dim(-1)};
    return {cut->operand(0), cut->attrs[attr::start], value.dim(-1)};
  }
  bool operator==(const Channels&) const = default;
};

/// What `front` and `back` are the halves of, if they are, and if `joined` has that shape and the tables that width.
std::optional<Channels> halved(const Match& m, Value joined, int64_t table_width) {
  const Channels first = Channels::of(m[front]);
  auto is_table = [&](Value table) { return table.rank() > 0 && table.dim(-1) == table_width; };
  Shape shape = m[front].shape();
  shape.back() *= 2;
  if (Channels::of(m[back]) != Channels{first.source, first.start + first.size, first.size} ||
      joined.shape() != shape || m.root().shape() != shape || !is_float(joined.dtype()) || !is_table(m[cosine]) ||
      !is_table(m[sine]))
    return std::nullopt;
  return Channels{first.source, first.start, 2 * first.size};
}

Value from_half_turn(const Match& m) {
  if (m[x].rank() == 0 || halved(m, m[turned], m[x].dim(-1)) != Channels::of(m[x])) return {};
  return emit(ops::rotary, {m[x], m[cosine], m[sine]});
}

Value from_halves(const Match& m) {
  const std::optional<Channels> whole = m[front].rank() > 0 ? halved(m, m.root(), m[front].dim(-1)) : std::nullopt;
  if (!whole) return {};
  return emit(ops::rotary, {slice(whole->source, -1, whole->start, whole->size), concat({m[cosine], m[cosine]}, -1),
                            concat({m[sine], m[sine]}, -1)});
}

}  // namespace

Rules rotary_rules() {
  return {
      rule("rotary", x * cosine + turned.is(op(ops::concat, op(ops::neg, back), front)) * sine, from_half_turn),
      rule("rotary", op(ops::concat, front * cosine - back * sine, back * cosine + front * sine), from_halves),
  };
}

}  // namespace tessel
