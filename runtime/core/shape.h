#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tessel {

using Ints = std::vector<int64_t>;
using Shape = Ints;

inline constexpr int64_t kMaxRank = 16;
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

int64_t element_count(std::span<const int64_t> shape);

/// Refuses negative sizes, and ranks and element counts beyond the limits above.
void check_shape(const Shape& shape);

/// The shape that NumPy broadcasting gives; fails if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

/// `shape` with ones in front, up to `rank`.
Shape padded_to_rank(Shape shape, int64_t rank);

Ints row_major_strides(const Shape& shape);

/// Counts a negative axis from the end; fails if it is out of range.
int64_t normalize_axis(int64_t axis, int64_t rank);

/// `first, first + 1, ..., last - 1`.
Ints int_range(int64_t first, int64_t last);

/// Element `i` of the result is `values[permutation[i]]`.
Ints permuted(const Ints& values, const Ints& permutation);
Ints inverse_permutation(const Ints& permutation);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// "[2,3,4]".
std::string to_string(const Ints& values);

}  // namespace tessel
