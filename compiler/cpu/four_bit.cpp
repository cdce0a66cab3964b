#include "compiler/cpu/four_bit.h"

#include "compiler/cpu/weights.h"

namespace tessel::cpu {
namespace {

Weight combine(OpType op, const Weight& a, double b) {
  return computed_weight({op}, {a, inline_weight(Tensor::scalar(a->type.dtype, b))});
}

Weight reshaped(const Weight& weight, const Shape& shape) {
  return lazily(ops::reshape, weight, {{attr::shape, shape}});
}

/// The least value of a weight whose values span at most 16 integers.
std::optional<double> lowest_code(const Weight& codes) {
  if (codes->type.dtype == DType::U4 || codes->type.dtype == DType::I4) return codes->type.dtype == DType::I4 ? -8 : 0;
  for (const OpType op : OpTypes{ops::reshape, ops::slice, ops::transpose, ops::pad})
    if (const Computation* moved = made_by(codes, op))
      return moved->call.attrs.has(attr::value) && moved->call.attrs[attr::value] != 0
                 ? std::nullopt
                 : lowest_code(moved->operands[0]);
  const Computation* masked = made_by(codes, ops::bit_and);
  const bool is_nibble = masked && masked->operands.size() == 2 && masked->operands[1]->type.elements() == 1 &&
                         read_weight(masked->operands[1]).ints()[0] == 15;
  return is_nibble ? std::optional(0) : std::nullopt;
}

/// The number of each block, where the model has spelled out its repetition.
Weight before_repeating(const Weight& weight) {
  if (const Computation* widened = made_by(weight, ops::cast))
    return lazily(ops::cast, before_repeating(widened->operands[0]), widened->call.attrs);
  const Computation* joined = made_by(weight, ops::reshape);
  const Computation* repeated = made_by(joined ? joined->operands[0] : weight, ops::broadcast);
  if (!repeated) return weight;
  return reshaped(repeated->operands[0],
                  padded_to_rank(repeated->operands[0]->type.shape, std::ssize(repeated->call.attrs[attr::shape])));
}

/// `values` holds the elements of `matrix`, whose axis `depth` may be split into blocks and their rows.
std::optional<FourBitMatrix> from_blocks(const Weight& values, const Shape& matrix, size_t depth) {
  const Computation* scaled = made_by(values, ops::mul);
  if (!scaled || scaled->operands.size() != 2) return std::nullopt;
  const Computation* centred = made_by(scaled->operands[0], ops::sub);
  const Computation* widened = made_by(centred ? centred->operands[0] : scaled->operands[0], ops::cast);
  if (!widened || widened->operands[0]->type.shape != values->type.shape) return std::nullopt;
  const std::optional<double> lowest = lowest_code(widened->operands[0]);
  const Weight scales = before_repeating(scaled->operands[1]);
  const Weight zeros =
      centred ? before_repeating(centred->operands.at(1)) : inline_weight(Tensor::scalar(DType::F32, 0));

  const int64_t columns = matrix[1 - depth], count = scales->type.elements() / columns;
  const Shape each = depth == 0 ? Shape{count, 1, columns} : Shape{columns, count, 1};
  if (!lowest || scales->type.shape != each || matrix[depth] % (2 * count) != 0 ||
      (zeros->type.elements() > 1 && zeros->type.shape != each))
    return std::nullopt;
  const int64_t block = matrix[depth] / count;

  const auto by_column = [&](const Weight& x, int64_t rows) {
    return depth == 0 ? reshaped(x, {rows, columns})
                      : lazily(ops::transpose, reshaped(x, {columns, rows}), {{attr::perm, Ints{1, 0}}});
  };
  const Weight from_zero =
      combine(ops::sub, lazily(ops::cast, widened->operands[0], {{attr::dtype, DType::I8}}), *lowest);
  const Weight codes = by_column(lazily(ops::cast, from_zero, {{attr::dtype, DType::U8}}), count * block);
  const auto every_other = [&](int64_t start) {
    return lazily(ops::slice, codes,
                  {{attr::axis, 0}, {attr::start, start}, {attr::size, count * block / 2}, {attr::step, 2}});
  };
  const Weight shifted = *lowest == 0 ? zeros : combine(ops::sub, zeros, *lowest);
  return FourBitMatrix{
      computed_weight({ops::bit_or}, {every_other(0), combine(ops::shift_left, every_other(1), 4)}),
      zeros->type.elements() == 1 && count * columns > 1 ? reshaped(shifted, {}) : by_column(shifted, count),
      by_column(scales, count)};
}

/// `depth` is the axis of `matrix` that a product sums over.
std::optional<FourBitMatrix> match(const Weight& matrix, size_t depth) {
  if (matrix->type.rank() != 2) return std::nullopt;
  if (const Computation* turned = made_by(matrix, ops::transpose))
    return match(turned->operands[0], turned->call.attrs[attr::perm][depth]);
  const Computation* joined = made_by(matrix, ops::reshape);
  return from_blocks(joined ? joined->operands[0] : matrix, matrix->type.shape, depth);
}

}  // namespace

std::optional<FourBitMatrix> as_four_bit(const Weight& matrix) { return match(matrix, 0); }

}  // namespace tessel::cpu
