#pragma once

// The kinds of loop nest. Each fills the tile `target` from functions that compute elements in registers.

#include "backend/llvm/tile.h"
#include "runtime/core/instruction_set.h"

namespace tessel::codegen {

/// Gives a vector of exactly these lanes.
using Elements = std::function<Num(const Lanes&)>;

void fill(const Tile& target, const Elements& source, const InstructionSet& set);
/// For a source whose memory runs down the columns: blocks of it are transposed in registers.
void fill_transposed(const Tile& target, const Elements& source, const Prefetch& prefetch, const InstructionSet& set);

enum class Reduction { Sum, Max, MaxOfNumbers };
/// `source` has the shape of `target`, but for `size` elements on `axis`.
void reduce(const Tile& target, const Elements& source, Reduction reduction, size_t axis, int64_t size,
            const InstructionSet& set);

/// `a` is `[rows, depth...]` and `b` is `[depth..., columns...]`.
struct Product {
  Elements a, b;
  Shape depth;
  std::function<Num(const Lanes&, Num sums)> finish;
  Prefetch prefetch;
};
void multiply(const Tile& target, const Product& product, const InstructionSet& set);

}  // namespace tessel::codegen
