#include "runtime/core/shape.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "runtime/core/error.h"

namespace tessel {

int64_t element_count(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

void check_shape(const Shape& shape) {
  require(std::ssize(shape) <= kMaxRank, "rank {} is beyond the limit of {}", shape.size(), kMaxRank);
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0) fail("shape {} has a negative size", to_string(shape));
    if (size > kMaxElements / count) fail("shape {} is beyond the limit of 2^40 elements", to_string(shape));
    count *= std::max<int64_t>(size, 1);
  }
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = padded_to_rank(a, std::ssize(b));
  auto size = result.end() - std::ssize(b);
  for (int64_t other : b) {
    if (*size != other && *size != 1 && other != 1)
      fail("shapes {} and {} do not broadcast together", to_string(a), to_string(b));
    if (*size == 1) *size = other;
    ++size;
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(), [](int64_t a, int64_t b) { return a == b || a == 1; });
}

Shape padded_to_rank(Shape shape, int64_t rank) {
  if (rank > std::ssize(shape)) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Ints row_major_strides(const Shape& shape) {
  Ints strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies<>());
  return strides;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints int_range(int64_t first, int64_t last) {
  Ints values(std::max<int64_t>(last - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Ints permuted(const Ints& values, const Ints& permutation) {
  Ints result(permutation.size());
  for (size_t i = 0; i < result.size(); ++i) result[i] = values[permutation[i]];
  return result;
}

Ints inverse_permutation(const Ints& permutation) {
  Ints result(permutation.size());
  for (int64_t i = 0; i < std::ssize(result); ++i) result[permutation[i]] = i;
  return result;
}

std::string to_string(const Ints& values) { return fmt::format("[{}]", fmt::join(values, ",")); }

}  // namespace tessel
