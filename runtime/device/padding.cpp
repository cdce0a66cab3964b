// Each rule was read off the kernel's source in TTNN 0.81.1, and `make test-kernels` holds it to the simulator.

#include "runtime/device/padding.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

using Need = PaddingNeed;

constexpr Padding kUnknown{}, kFinite{Padding::Kind::Finite}, kZero = Padding::of(0);
/// A larger number could overflow in a product, so it does not count as finite.
constexpr double kLargestOrdinary = 65536;
/// Below every value of a lowered mask, so that it loses even in a row whose keys are all hidden. It stays finite when
/// TTNN divides it by the scale.
constexpr double kMasked = -0x1.8p114;

bool is_finite(const Padding& padding) {
  return padding.kind == Padding::Kind::Finite || (padding.is_number() && std::abs(padding.number) <= kLargestOrdinary);
}

bool ends_in_tile(const TensorType& type, int64_t axis) { return type.rank() < -axis || type.dim(axis) % kTile != 0; }

struct Call {
  const OpCall& op;
  OperandTypes operands;
  const TensorType* result = nullptr;

  const TensorType& in(size_t index = 0) const { return *operands[index]; }
};

// What results are left with.

Padding unknown(const Call&) { return kUnknown; }
Padding zero(const Call&) { return kZero; }
Padding given_value(const Call& call) { return Padding::of(number_attribute(call.op, attr::value).reals()[0]); }
Padding as_declared(const Call& call) { return call.result->padding.is_number() ? call.result->padding : kZero; }
Padding copied(const Call& call) { return call.in().padding; }

/// For an op that treats padding like data, and gives ordinary numbers for ordinary numbers.
Padding finite_if_operands_are(const Call& call) {
  const auto is_safe = [](const TensorType* x) { return !x || !has_padding(*x) || is_finite(x->padding); };
  return std::ranges::all_of(call.operands, is_safe) ? kFinite : kUnknown;
}

Padding norm(const Call& call) { return call.op.attrs[attr::epsilon] > 0 ? finite_if_operands_are(call) : kUnknown; }

Padding attention(const Call& call) { return finite_if_operands_are({call.op, call.operands.first(3)}); }

Padding cast(const Call& call) {
  return call.in().padding == kZero ? kZero : is_float(call.result->dtype) ? finite_if_operands_are(call) : kUnknown;
}

double scalar_of(const Call& call) { return std::abs(number_attribute(call.op, attr::scalar).reals()[0]); }

Padding tame(const Call& call) { return scalar_of(call) <= kLargestOrdinary ? finite_if_operands_are(call) : kUnknown; }

Padding quotient(const Call& call) {
  return is_float(call.in().dtype) && scalar_of(call) >= 1 / kLargestOrdinary ? finite_if_operands_are(call) : kUnknown;
}

/// Whole tiles are copied, or else the result is tilized anew.
Padding copied_or_zero(const Call& call) {
  Padding padding = kZero;
  for (const TensorType* x : call.operands)
    if (has_padding(*x)) padding = either(padding, x->padding);
  return padding;
}

/// What is cut off within the last tile becomes padding, and a model may well have dropped it for being NaN.
Padding slice(const Call& call) {
  const int64_t axis = call.op.attrs[attr::axis] - call.in().rank();
  return axis >= -2 && ends_in_tile(*call.result, axis) ? kUnknown : copied_or_zero(call);
}

/// Tiles stay whole only if the last two axes stay last.
Padding transpose(const Call& call) {
  const Ints& perm = call.op.attrs[attr::perm];
  const int64_t rank = std::ssize(perm);
  return rank < 2 || std::min(perm[rank - 1], perm[rank - 2]) == rank - 2 ? copied_or_zero(call) : kUnknown;
}

/// A view keeps its padding. A copy writes only the data.
Padding reshape(const Call& call) {
  const auto last_two = [](const TensorType& type) {
    const Shape shape = padded_to_rank(type.shape, std::max<int64_t>(type.rank(), 2));
    return std::pair(shape[shape.size() - 2] % kTile == 0 ? 0 : shape[shape.size() - 2], shape.back());
  };
  return last_two(call.in()) == last_two(*call.result) ? call.in().padding : kUnknown;
}

// What operands need, and what is written to them.

PaddingUse untouched(const Call&, size_t) { return {}; }
PaddingUse filled(const Call& call, size_t) { return {.written = given_value(call)}; }
PaddingUse refilled(const Call&, size_t) { return {.written = kUnknown}; }

/// The last columns of a block-float result share their exponent with its padding.
PaddingUse zero_beside_block_floats(const Call& call, int64_t columns) {
  const DType result = call.op.attrs.has(attr::dtype) ? call.op.attrs[attr::dtype] : call.in().dtype;
  return {is_block_float(result) && columns % kBlockFloatGroup != 0 ? Need::Zero : Need::Nothing};
}

PaddingUse converted(const Call& call, size_t) {
  return zero_beside_block_floats(call, call.in().rank() > 0 ? call.in().dim(-1) : 1);
}

/// The kernels zero the padding of K in their copy of A, which may be A itself, and zero times anything is zero there.
PaddingUse product(const Call& call, size_t index) {
  if (index == 0) return {.written = ends_in_tile(call.in(), -1) ? std::optional(kZero) : std::nullopt};
  return zero_beside_block_floats(call, call.in(1).dim(call.op.attrs[attr::transpose_b] ? -2 : -1));
}

/// The kernel adds -inf to the padding instead of replacing it.
PaddingUse softmax(const Call& call, size_t) {
  return {ends_in_tile(call.in(), call.op.attrs[attr::axis] - call.in().rank()) ? Need::Finite : Need::Nothing};
}

/// The padding of K gives keys like any other, which only a mask's last tile, read whole, then hides.
PaddingUse sdpa(const Call& call, size_t index) {
  if (!ends_in_tile(call.in(1), -2)) return {};
  return {index == 1 ? Need::Finite : index == 3 ? Need::Masked : Need::Nothing};
}

}  // namespace

struct PaddingRule {
  Padding (*leaves)(const Call&);
  PaddingUse (*uses)(const Call&, size_t) = untouched;
};

const PaddingRule padding::kUnknown{unknown}, padding::kZero{zero}, padding::kAsDeclared{as_declared};
const PaddingRule padding::kCopied{copied}, padding::kCopiedOrZero{copied_or_zero};
const PaddingRule padding::kFiniteIfOperandsAre{finite_if_operands_are}, padding::kTame{tame};
const PaddingRule padding::kFills{given_value, filled}, padding::kOverwrites{unknown, refilled};
const PaddingRule padding::kCast{cast, converted}, padding::kQuotient{quotient};
const PaddingRule padding::kReshape{reshape}, padding::kTranspose{transpose}, padding::kSlice{slice};
const PaddingRule padding::kSoftmax{finite_if_operands_are, softmax}, padding::kNorm{norm};
const PaddingRule padding::kProduct{finite_if_operands_are, product}, padding::kSdpa{attention, sdpa};

static const PaddingRule& rule_of(const OpCall& op) {
  const PaddingRule* rule = semantics(op.def).padding;
  return rule ? *rule : padding::kUnknown;
}

bool has_padding(const TensorType& type) {
  return type.layout.page == Page::Tile && (ends_in_tile(type, -1) || ends_in_tile(type, -2));
}

Padding either(const Padding& a, const Padding& b) {
  return a == b ? a : is_finite(a) && is_finite(b) ? kFinite : kUnknown;
}

std::string_view format_as(PaddingNeed need) {
  return std::array{"anything", "finite numbers", "zeros", "a number that hides keys"}[static_cast<size_t>(need)];
}

bool satisfies(const Padding& padding, PaddingNeed need) {
  return need == Need::Nothing || (need == Need::Finite ? is_finite(padding) : padding == Padding::of(filler(need)));
}

double filler(PaddingNeed need) { return need == Need::Masked ? kMasked : 0; }

PaddingUse padding_use(const OpCall& op, OperandTypes operands, size_t index) {
  return operands[index] && has_padding(*operands[index]) ? rule_of(op).uses({op, operands}, index) : PaddingUse();
}

Padding padding_left(const OpCall& op, OperandTypes operands, const TensorType& result) {
  return has_padding(result) ? rule_of(op).leaves({op, operands, &result}) : kUnknown;
}

}  // namespace tessel
