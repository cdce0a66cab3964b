#pragma once

#include <algorithm>
#include <chrono>
#include <span>

namespace tessel::api {

class Stopwatch {
 public:
  double milliseconds() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Sorts the times, of which there is at least one.
inline double median_of(std::span<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace tessel::api
