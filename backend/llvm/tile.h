#pragma once

// Tiles in memory, and the loops that walk them.

#include "backend/llvm/code.h"

namespace tessel::codegen {

inline constexpr int64_t kCacheLine = 64;

/// A position on one axis. The constant is kept apart, so that unrolled accesses share one address register.
struct Position {
  Num variable{};  // none if it has no value
  int64_t constant = 0;

  Position operator+(int64_t more) const { return {variable, constant + more}; }
};
using Index = std::vector<Position>;

/// The elements that one register holds: `count` of them from `first` on, along the last axis or the one before it.
struct Lanes {
  Index first;
  int64_t count = 1;
  bool across_rows = false;

  /// In order, and each of `most` lanes but the last.
  std::vector<Lanes> split(int64_t most) const;
};

/// Indices are aligned with its last axes, and ignored where it has size 1, so that it broadcasts.
struct Tile {
  Num pointer;
  DType dtype;
  Shape shape;
  Ints strides;  // in elements

  /// 0 for an axis that it lacks or only repeats. `back` counts from the end, where it is 1.
  int64_t stride(size_t back) const;
  Num address(const Index& index) const;
  /// A scalar if all the lanes are one element.
  Num read(const Lanes& lanes) const;
  void write(const Index& first, Num values) const;
};

/// Cuts `size` into `count` pieces of `step` from `first` on, which a loop visits, carrying values along.
Nums for_steps(int64_t first, int64_t count, int64_t step, const Nums& initial,
               const std::function<Nums(Position, const Nums&)>& body);
/// Visits `size` in pieces of `step`, and then what is left.
void for_pieces(int64_t size, int64_t step, const std::function<void(Position, int64_t)>& body);
void for_indices(std::span<const int64_t> shape, const std::function<void(Index)>& body);

/// Fetches a dense tile into the cache, a little in each of the `calls` times that `step` runs.
class Prefetch {
 public:
  Prefetch() = default;
  /// `cell` is room for one pointer.
  Prefetch(const Tile& tile, Num cell);
  void step(int64_t calls) const;

 private:
  Num cell_;
  int64_t bytes_ = 0;
};

}  // namespace tessel::codegen
