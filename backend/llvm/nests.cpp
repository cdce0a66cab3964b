#include "backend/llvm/nests.h"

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

/// Each round exchanges the blocks beside the diagonal, from single elements up to half the square.
void transpose_square(Nums& rows) {
  const int64_t size = std::ssize(rows);
  for (int64_t block = size / 2; block > 0; block /= 2) {
    Ints upper, lower;
    for (int64_t lane = 0; lane < size; ++lane) {
      upper.push_back((lane & block) != 0 ? size + lane - block : lane);
      lower.push_back(upper.back() + block);
    }
    for (int64_t row = 0; row < size; ++row) {
      if ((row & block) != 0) continue;
      const Num a = rows[row], b = rows[row + block];
      rows[row] = shuffle(a, b, upper);
      rows[row + block] = shuffle(a, b, lower);
    }
  }
}

Num combine(Reduction reduction, Num a, Num b) {
if (reduction == Reduction::Sum) return a + b;
return select(reduction == Reduction::Max ? (a > b) | (a != a) : a > b, a, b); }

Num identity(Reduction reduction, int64_t lanes) {
  return splat(constant(float_type(), reduction == Reduction::Sum ? -0.0 : -INFINITY), lanes);
}

Num combine_lanes(Reduction reduction, Num x) {
  const int64_t lanes = x.lanes(), half = lanes / 2;
  if (lanes == 1) return x;
  const auto part = [&](int64_t first, int64_t count) -> Num {
    if (count > 1) return shuffle(x, x, int_range(first, first + count));
    return LLVMBuildExtractElement(builder(), x.value, Num(first).value, "");
  };
  const Num pairs = combine_lanes(reduction, combine(reduction, part(0, half), part(half, half)));
  return lanes % 2 == 0 ? pairs : combine(reduction, pairs, part(lanes - 1, 1));
}

}  // namespace

void fill(const Tile& target, const Elements& source, const InstructionSet& set) {
  for_indices(leading(target.shape, 1), [&](const Index& row) {
    for_pieces(target.shape.back(), kInterleaved * set.lanes, [&](Position column, int64_t count) {
      const Index first = with(row, {column});
      target.write(first, source({first, count}));
    });
  });
}

void fill_transposed(const Tile& target, const Elements& source, const Prefetch& prefetch, const InstructionSet& set) {
  const int64_t side = std::min<int64_t>(set.lanes, 8), rows = target.shape.end()[-2], columns = target.shape.back();
  const int64_t squares = element_count(leading(target.shape, 2)) * ceil_div(rows, side) * ceil_div(columns, side);
  for_indices(leading(target.shape, 2), [&](const Index& outer) {
    for_pieces(columns, side, [&](Position column, int64_t width) {
      for_pieces(rows, side, [&](Position row, int64_t height) {
        prefetch.step(squares);
        Nums square;
        for (int64_t i = 0; i < width && height == side; ++i)
          square.push_back(source({with(outer, {row, column + i}), side, true}));
        if (height == side) {
          square.resize(side, square.back());
          transpose_square(square);
        }
        for (int64_t i = 0; i < height; ++i) {
          const Index first = with(outer, {row + i, column});
          const bool transposed = height == side && width > 1;
          target.write(first, transposed ? shuffle(square[i], square[i], int_range(0, width)) : source({first, width}));
        }
      });
    });
  });
}

void reduce(const Tile& target, const Elements& source, Reduction reduction, size_t axis, int64_t size,
            const InstructionSet& set) {
  const int64_t widest = kInterleaved * set.lanes;
  // Combines `count` steps from `first` on, each a vector of `lanes`.
  const auto accumulate = [&](Index index, int64_t first, int64_t count, int64_t step, int64_t lanes) {
    return for_steps(first, count, step, {identity(reduction, lanes)}, [&](Position position, const Nums& so_far) {
      index[axis] = position;
      return Nums{combine(reduction, source({index, lanes}), so_far[0])};
    })[0];
  };
  for_indices(leading(target.shape, 1), [&](const Index& row) {
    for_pieces(target.shape.back(), widest, [&](Position column, int64_t lanes) {
      const Index index = with(row, {column});
      if (axis + 1 < index.size()) return target.write(index, accumulate(index, 0, size, 1, lanes));
      Num total = identity(reduction, 1);
      int64_t done = 0;
      for (int64_t width : {widest, set.lanes, size % set.lanes}) {
        const int64_t count = width == 0 ? 0 : (size - done) / width;
        if (count == 0) continue;
        total = combine(reduction, combine_lanes(reduction, accumulate(index, done, count, width, width)), total);
        done += count * width;
      }
      target.write(index, total);
    });
  });
}

}  // namespace tessel::codegen
