#include "backend/llvm/nests.h"

#include <array>
#include <bit>
#include <cmath>

namespace tessel::codegen {
namespace {

/// Registers that are worked on side by side, to hide the latency of each step.
constexpr int64_t kInterleaved = 4;

std::span<const int64_t> leading(const Shape& shape, size_t dropped) {
  return std::span(shape).first(shape.size() - dropped);
}

Index with(Index index, std::initializer_list<Position> more) {
  index.insert(index.end(), more);
  return index;
}

/// Processors shuffle fastest within groups of this many lanes.
constexpr int64_t kGroup = 4;

/// Transposes each group of lanes across the four vectors.
Nums transpose_groups(const Nums& x) {
  const auto mix = [lanes = x[0].lanes()](Num a, Num b, std::array<int64_t, kGroup> pattern) {
    Ints mask;
    for (int64_t group = 0; group < lanes; group += kGroup)
      for (const int64_t lane : pattern) mask.push_back(group + lane % kGroup + lane / kGroup * lanes);
    return shuffle_lanes(a, b, mask);
  };
  const Num a = mix(x[0], x[1], {0, 4, 1, 5}), b = mix(x[0], x[1], {2, 6, 3, 7});
  const Num c = mix(x[2], x[3], {0, 4, 1, 5}), d = mix(x[2], x[3], {2, 6, 3, 7});
  return {mix(a, c, {0, 1, 4, 5}), mix(a, c, {2, 3, 6, 7}), mix(b, d, {0, 1, 4, 5}), mix(b, d, {2, 3, 6, 7})};
}

/// Four rows of the columns `0, 4, 8, ...` from `first` on, one after the other.
Num gather_groups(const Elements& source, Index first, int64_t lanes) {
  if (lanes == kGroup) return source({first, kGroup, true});
  const Num front = gather_groups(source, first, lanes / 2);
  first.back().constant += lanes / 2;
  return shuffle_lanes(front, gather_groups(source, first, lanes / 2), int_range(0, lanes));
}

/// LLVM keeps a long vector in whole registers only if its length is a power of two.
std::vector<Lanes> registers_of(const Lanes& lanes, const InstructionSet& set) {
  return lanes.split(std::has_single_bit(static_cast<uint64_t>(lanes.count)) ? lanes.count : set.lanes);
}

Num combine(Reduction reduction, Num a, Num b) {
  if (reduction == Reduction::Sum) return a + b;
  return select(reduction == Reduction::Max ? (a > b) | (a != a) : a > b, a, b);
}

Num identity(Reduction reduction, int64_t lanes) {
  return splat(constant(float_type(), reduction == Reduction::Sum ? -0.0 : -INFINITY), lanes);
}

Num combine_lanes(Reduction reduction, Num x) {
  const int64_t lanes = x.lanes(), half = lanes / 2;
  if (lanes == 1) return x;
  const auto part = [&](int64_t first, int64_t count) -> Num {
    if (count > 1) return shuffle_lanes(x, x, int_range(first, first + count));
    return LLVMBuildExtractElement(builder(), x.value, Num(first).value, "");
  };
  const Num pairs = combine_lanes(reduction, combine(reduction, part(0, half), part(half, half)));
  return lanes % 2 == 0 ? pairs : combine(reduction, pairs, part(lanes - 1, 1));
}

}  // namespace

void fill(const Tile& target, const Elements& source, const InstructionSet& set) {
  for_indices(leading(target.shape, 1), [&](const Index& row) {
    for_pieces(target.shape.back(), kInterleaved * set.lanes, [&](Position column, int64_t count) {
      for (const Lanes& lanes : registers_of({with(row, {column}), count}, set))
        target.write(lanes.first, source(lanes));
    });
  });
}

void fill_transposed(const Tile& target, const Elements& source, const Prefetch& prefetch, const InstructionSet& set) {
  const int64_t rows = target.shape.end()[-2], columns = target.shape.back();
  const int64_t blocks =
      element_count(leading(target.shape, 2)) * ceil_div(rows, kGroup) * ceil_div(columns, set.lanes);
  for_indices(leading(target.shape, 2), [&](const Index& outer) {
    for_pieces(columns, set.lanes, [&](Position column, int64_t width) {
      for_pieces(rows, kGroup, [&](Position row, int64_t height) {
        prefetch.step(blocks);
        Nums block;
        for (int64_t i = 0; i < kGroup && height == kGroup && width == set.lanes; ++i)
          block.push_back(gather_groups(source, with(outer, {row, column + i}), width));
        if (!block.empty()) block = transpose_groups(block);
        for (int64_t i = 0; i < height; ++i) {
          const Index first = with(outer, {row + i, column});
          target.write(first, block.empty() ? source({first, width}) : block[i]);
        }
      });
    });
  });
}

void reduce(const Tile& target, const Elements& source, Reduction reduction, size_t axis, int64_t size,
            const InstructionSet& set) {
  // Combines `count` steps along the axis from `first` on, in each of the vectors.
  const auto accumulate = [&](std::vector<Lanes> vectors, int64_t first, int64_t count, int64_t step) {
    Nums totals;
    for (const Lanes& lanes : vectors) totals.push_back(identity(reduction, lanes.count));
    return for_steps(first, count, step, totals, [&](Position position, Nums so_far) {
      for (size_t i = 0; i < vectors.size(); ++i) {
        vectors[i].first[axis] = position;
        so_far[i] = combine(reduction, source(vectors[i]), so_far[i]);
      }
      return so_far;
    });
  };
  const auto reduce_row = [&](const Index& index) {
    Num total = identity(reduction, 1);
    int64_t done = 0;
    for (const int64_t width : {kInterleaved * set.lanes, set.lanes, size % set.lanes}) {
      const int64_t count = width == 0 ? 0 : (size - done) / width;
      if (count == 0) continue;
      total = combine(reduction, combine_lanes(reduction, accumulate({{index, width}}, done, count, width)[0]), total);
      done += count * width;
    }
    target.write(index, total);
  };
  for_indices(leading(target.shape, 1), [&](const Index& row) {
    if (axis == row.size()) return reduce_row(with(row, {Position()}));
    for_pieces(target.shape.back(), kInterleaved * set.lanes, [&](Position column, int64_t count) {
      const std::vector<Lanes> vectors = registers_of({with(row, {column}), count}, set);
      const Nums totals = accumulate(vectors, 0, size, 1);
      for (size_t i = 0; i < vectors.size(); ++i) target.write(vectors[i].first, totals[i]);
    });
  });
}

}  // namespace tessel::codegen
