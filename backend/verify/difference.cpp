#include "backend/verify/difference.h"

#include <fmt/ranges.h>

#include <cmath>

namespace tessel {
namespace {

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

}  // namespace

Difference difference(const Tensor& actual, const Tensor& expected, const Tensor& marks) {
  const bool all_whole = !is_float(expected.dtype());
  if (all_whole && !is_float(actual.dtype())) return of_integers(actual.ints(), expected.ints());

  const std::vector<double> got = actual.reals(), want = expected.reals();
  const double largest = largest_whole(expected.dtype());
  Difference found;
  double squares = 0, norm = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (all_whole || (marks && marks.data<float>()[i] > 0 && std::abs(want[i]) <= largest)) {
      ++found.wholes;
      found.wrong_wholes += got[i] != want[i];
      continue;
    }
    ++found.reals;
    if (std::isfinite(got[i]) && std::isfinite(want[i])) {
      squares += std::pow(got[i] - want[i], 2);
      norm += want[i] * want[i];
    } else if (got[i] != want[i] && !(std::isnan(got[i]) && std::isnan(want[i]))) {
      squares = HUGE_VAL;
    }
  }
  found.error = std::sqrt(squares / (norm > 0 ? norm : 1));
  return found;
}

std::string describe(const Difference& difference, double tolerance) {
  const auto& [error, reals, wholes, wrong] = difference;
  std::vector<std::string> parts;
  const int digits = error > tolerance && error < 1.1 * tolerance ? 4 : 2;  // so that it does not read as the tolerance
  if (reals > 0 || wholes == 0)
    parts.push_back(fmt::format("relative error {:.{}g}, {} {:g}", error, digits,
                                error <= tolerance ? "within" : "beyond", tolerance));
  if (wholes > 0) parts.push_back(fmt::format("{} of {} whole numbers differ", wrong, wholes));
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace tessel
