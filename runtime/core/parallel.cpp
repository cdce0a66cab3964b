#include "runtime/core/parallel.h"

#include <omp.h>

#include <algorithm>
#include <exception>

namespace tessel {

void parallel_for(int64_t count, int64_t work, const std::function<void(int64_t, int64_t)>& body) {
  constexpr double kWorkPerRange = 1 << 15;
  constexpr double kRangesPerThread = 4;  // evens out items of unequal cost
  if (count <= 0) return;
  const double worthwhile = std::min<double>(count, static_cast<double>(count) * work / kWorkPerRange);
  if (worthwhile < 2 || omp_get_max_threads() == 1 || omp_in_parallel()) return body(0, count);

  const auto ranges = static_cast<int64_t>(std::min(worthwhile, kRangesPerThread * omp_get_max_threads()));
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic)
  for (int64_t range = 0; range < ranges; ++range) {
    try {
      body(count * range / ranges, count * (range + 1) / ranges);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tessel
