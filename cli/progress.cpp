#include "cli/progress.h"

#include <fmt/base.h>
#include <unistd.h>

#include <utility>

namespace tessel::cli {

constexpr const char* kEraseLine = "\r\033[K";

void Progress::show(std::string_view activity) {
  if (total_.milliseconds() < 300 || isatty(STDERR_FILENO) == 0) return;
  fmt::print(stderr, "{}{}...", kEraseLine, activity);
  shown_ = true;
}

void Progress::clear() {
  if (std::exchange(shown_, false)) std::fputs(kEraseLine, stderr);
}

}  // namespace tessel::cli
