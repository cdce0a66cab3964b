#include "backend/verify/arrangement.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "runtime/ops/op.h"

namespace tessel {
namespace {

constexpr size_t kMostAxes = 6;  // which have 720 orders
constexpr size_t kProbes = 256;

/// A tensor is seen as `shape`, and then transposed by `order`.
struct Arrangement {
  Shape shape;
  Ints order;
};

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// The first leaves the elements where they are.
std::vector<Arrangement> arrangements(const Tensor& actual, const Tensor& expected) {
  std::vector<Arrangement> all{{{actual.elements()}, {0}}};
  for (const Tensor* tensor : {&expected, &actual}) {
    const Shape shape = without_ones(tensor->shape());
    Ints order = int_range(0, std::ssize(shape));
    while (shape.size() <= kMostAxes && std::ranges::next_permutation(order).found)
      all.push_back({tensor == &actual ? shape : permuted(shape, inverse_permutation(order)), order});
  }
  return all;
}

/// Places on both sides of a change of value. Others would not tell the orders of a nearly constant mask apart.
Ints probes(const std::vector<double>& values) {
  Ints changes, places;
  for (int64_t i = 1; i < std::ssize(values); ++i)
    if (values[i] != values[i - 1]) changes.push_back(i);
  std::ranges::sample(changes, std::back_inserter(places), kProbes, std::mt19937_64(0));
  for (const int64_t place : Ints(places)) places.push_back(place - 1);
  return places;
}

/// From 0 to 1, so that no single element decides, be it huge or NaN.
double mismatch(double got, double want) {
  const double share = std::abs(got - want) / (std::abs(got) + std::abs(want));
  return got == want ? 0 : std::isnan(share) ? 1 : share;
}

}  // namespace

Tensor arranged_like(const Tensor& actual, const Tensor& expected) {
  const std::vector<double> got = actual.reals(), want = expected.reals();
  const Ints places = probes(want);
  const auto total_mismatch = [&](const Arrangement& arrangement) {
    const Ints sizes = permuted(arrangement.shape, arrangement.order);
    const Ints strides = permuted(row_major_strides(arrangement.shape), arrangement.order);
    double total = 0;
    for (const int64_t place : places) {
      int64_t source = 0;
      for (int64_t axis = std::ssize(sizes), rest = place; axis-- > 0; rest /= sizes[axis])
        source += rest % sizes[axis] * strides[axis];
      total += mismatch(got[source], want[place]);
    }
    return total;
  };
  const Arrangement best = std::ranges::min(arrangements(actual, expected), {}, total_mismatch);
  return evaluate({ops::transpose, {{attr::perm, best.order}}}, {{actual.view(best.shape)}})[0].view(expected.shape());
}

}  // namespace tessel
