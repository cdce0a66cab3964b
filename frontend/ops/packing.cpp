// Pack and Unpack. Both are changes of base: from codes to group indices, to single bits, to words, or back.

#include <bit>

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

/// `size` digits in base `radix`, the least significant first.
struct Digits {
  int64_t radix, size;

  Value place_values(Value near) const {
    Ints powers{1};
    while (std::ssize(powers) < size) powers.push_back(powers.back() * radix);
    return index_list(near, powers);
  }
  /// The numbers that the last axis spells, padded with zeros to a whole one.
  Value join(Value x) const {
    const int64_t count = ceil_div(x.dim(-1), size);
    const Value groups = regroup(resize_axis(x, -1, count * size), x.rank() - 1, x.rank(), {count, size});
    return squeeze(reduce(ops::reduce_sum, groups * place_values(x), {-1}), -1);
  }
  /// The digits of the numbers on the last axis.
  Value spell(Value x) const {
    return regroup(apply(ops::mod, unsqueeze(x, -1) / place_values(x), radix), x.rank() - 1, x.rank() + 1, {-1});
  }
};

/// The digits of a group of codes, and the bits that hold it.
std::pair<Digits, Digits> group_of(Node& n) {
  const Digits codes = n.has("bits") ? Digits{int64_t{1} << std::min<int64_t>(n.count("bits"), 9), 1}
                                     : Digits{n.count("radix"), n.count("group_size")};
  require(codes.radix >= 2 && codes.radix <= 256, "its codes must take from 1 to 8 bits");
  int64_t values = 1;
  for (int64_t i = 0; i < codes.size; ++i) {
    require(!__builtin_mul_overflow(values, codes.radix, &values), "a group of its codes does not fit in 63 bits");
  }
  return {codes, {2, std::bit_width(static_cast<uint64_t>(values - 1))}};
}

Digits word_of(DType dtype) {
  require(dtype == DType::U8 || dtype == DType::U32, "its words must be u8 or u32, not {}", dtype);
  return {2, 8 * element_bytes(dtype)};
}

Value rows(Node& n) { return cast(move_axis(n.input(), n.integer("axis", -1), -1), DType::I64); }

Value pack(Node& n) {
  const auto [codes, bits] = group_of(n);
  const DType dtype = n.dtype("output_type", DType::U8);
  return move_axis(cast(word_of(dtype).join(bits.spell(codes.join(rows(n)))), dtype), -1, n.integer("axis", -1));
}

Value unpack(Node& n) {
  const auto [codes, bits] = group_of(n);
  const Value all = codes.spell(bits.join(word_of(n.input().dtype()).spell(rows(n))));
  return move_axis(cast(slice(all, -1, 0, n.constant_integer(1)), DType::U8), -1, n.integer("axis", -1));
}

}  // namespace

Converters packing_converters() { return {{"Pack", pack}, {"Unpack", unpack}}; }

}  // namespace tessel::frontend
