#include "backend/verify/difference.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace tessel {
namespace {

/// So many powers of two that no slice falls in set the smaller slices apart from the larger.
constexpr int kGap = 3;
/// Fewer elements may lie below a gap by chance.
constexpr int64_t kFewestSmall = 4;
/// Values below this, such as the tail of a softmax, may well be a remainder of larger ones, with their errors.
constexpr double kLeastScale = 0.1;

/// Up to this size the dtype holds every whole number. Beyond it, the order of two sums may change their result.
double largest_whole(DType dtype) {
  switch (dtype) {
    case DType::F64: return 0x1p53;
    case DType::F32: return 0x1p24;
    case DType::F16: return 0x1p11;
    case DType::BF16: return 0x1p8;
    default: return 0;
  }
}

/// Not as doubles, which would make neighbours beyond 2^53 equal.
Difference of_integers(const Ints& got, const Ints& want) {
  Difference found{.wholes = std::ssize(want)};
  for (size_t i = 0; i < want.size(); ++i) found.wrong_wholes += got[i] != want[i];
  return found;
}

/// Sums of squares over some elements.
struct Sums {
  double error = 0, norm = 0;
  int64_t count = 0;

  void add(const Sums& more) {
    error += more.error;
    norm += more.norm;
    count += more.count;
  }
};

/// Sorts the slices of a tensor by the power of two of their root mean square.
class Octaves {
 public:
  void add(const Sums& slice) {
    if (slice.count > 0)
      octaves_[(std::clamp(std::ilogb(slice.norm / slice.count), -kReach, kReach) + kReach) / 2].add(slice);
  }

  /// Judges all that lies below each gap by itself, and keeps the largest error.
  void judge(double least_scale, Difference& found) const {
    Sums below;
    int empty = 0;
    for (const Sums& octave : octaves_) {
      if (octave.count > 0 && empty >= kGap && below.count >= kFewestSmall) {
        const double error = std::sqrt(below.error / std::max(below.norm, below.count * least_scale * least_scale));
        if (error > found.error) found.error = error, found.small = below.count;
      }
      empty = octave.count > 0 ? 0 : empty + 1;
      below.add(octave);
    }
  }

 private:
  static constexpr int kReach = 256;  // the exponents of squares of f32
  std::vector<Sums> octaves_ = std::vector<Sums>(kReach + 1);
};

/// One norm lets large values hide the errors of small ones: boxes those of scores, or a mask's -1e9 those of logits.
/// So this looks for a gap in size among the elements, and among the slices along each axis. Zeros have no size.
void judge_small_values(const std::vector<double>& got, const std::vector<double>& want, const Shape& shape,
                        double least_scale, Difference& found) {
  const auto element = [&](size_t i) {
    return want[i] == 0 ? Sums() : Sums{(got[i] - want[i]) * (got[i] - want[i]), want[i] * want[i], 1};
  };
  Octaves elements;
  for (size_t i = 0; i < want.size(); ++i) elements.add(element(i));
  elements.judge(least_scale, found);

  int64_t stride = std::ssize(want);
  for (const int64_t size : shape) {
    stride /= size;
    if (size == 1 || size == std::ssize(want)) continue;
    std::vector<Sums> slices(size);
    for (size_t i = 0; i < want.size();)
      for (Sums& slice : slices)
        for (int64_t step = 0; step < stride; ++step) slice.add(element(i++));
    Octaves octaves;
    for (const Sums& slice : slices) octaves.add(slice);
    octaves.judge(least_scale, found);
  }
}

}  // namespace

Difference difference(const Tensor& actual, const Tensor& expected, const Tensor& marks) {
  const bool all_whole = !is_float(expected.dtype());
  if (all_whole && !is_float(actual.dtype())) return of_integers(actual.ints(), expected.ints());

  std::vector<double> got = actual.reals(), want = expected.reals();
  const double largest = largest_whole(expected.dtype());
  Difference found;
  double squares = 0, norm = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (all_whole || (marks && marks.data<float>()[i] > 0 && std::abs(want[i]) <= largest)) {
      ++found.wholes;
      found.wrong_wholes += got[i] != want[i];
      want[i] = 0;  // which leaves it out of the small values
      continue;
    }
    ++found.reals;
    if (std::isfinite(got[i]) && std::isfinite(want[i])) {
      squares += std::pow(got[i] - want[i], 2);
      norm += want[i] * want[i];
    } else {
      if (got[i] != want[i] && !(std::isnan(got[i]) && std::isnan(want[i]))) squares = HUGE_VAL;
      want[i] = 0;
    }
  }
  found.error = std::sqrt(squares / (norm > 0 ? norm : 1));
  if (squares > 0 && norm > 0)
    judge_small_values(got, want, expected.shape(), std::min(kLeastScale, std::sqrt(norm / found.reals)), found);
  return found;
}

std::string describe(const Difference& difference, double tolerance) {
  const auto& [error, reals, small, wholes, wrong] = difference;
  std::vector<std::string> parts;
  const int digits = error > tolerance && error < 1.1 * tolerance ? 4 : 2;  // so that it does not read as the tolerance
  if (reals > 0 || wholes == 0)
    parts.push_back(fmt::format("relative error {:.{}g}, {} {:g}", error, digits,
                                error <= tolerance ? "within" : "beyond", tolerance));
  if (small > 0) parts.back() += fmt::format(", in the {} values that are far smaller than the rest", small);
  if (wholes > 0) parts.push_back(fmt::format("{} of {} whole numbers differ", wrong, wholes));
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace tessel
