#pragma once

#include <algorithm>
#include <chrono>
#include <span>
#include <string_view>

namespace tessel::cli {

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

/// A line on the terminal that says what is going on, once the work has lasted long enough for someone to wonder.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(std::string_view activity);
  /// Comes before any other output.
  void clear();

 private:
  Stopwatch total_;
  bool shown_ = false;
};

}  // namespace tessel::cli
