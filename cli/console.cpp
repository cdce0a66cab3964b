#include "cli/console.h"

#include <fmt/base.h>
#include <unistd.h>

#include <utility>

namespace tessel::cli {

constexpr const char* kEraseLine = "\r\033[K";

api::Listener Console::listener() {
  const auto on_remark = [this](std::string_view path, std::string_view remark) {
    if (verbosity_.remarks) print(path, "remark", remark);
  };
  const auto on_step = [this](std::string_view step, double milliseconds) {
    clear_progress();
    if (verbosity_.timing) fmt::print(stderr, "{:<9}{:9.1f} ms\n", step, milliseconds);
  };
  return {.on_note = [this](std::string_view path, std::string_view note) { print(path, "note", note); },
          .on_remark = on_remark,
          .on_progress = [this](std::string_view activity) { show_progress(activity); },
          .on_step = on_step};
}

void Console::print(std::string_view path, std::string_view kind, std::string_view text) {
  clear_progress();
  fmt::print(stderr, "{}: {}: {}\n", path, kind, text);
}

void Console::show_progress(std::string_view activity) {
  if (Clock::now() - start_ < std::chrono::milliseconds(300) || isatty(STDERR_FILENO) == 0) return;
  fmt::print(stderr, "{}{}...", kEraseLine, activity);
  shows_progress_ = true;
}

void Console::clear_progress() {
  if (std::exchange(shows_progress_, false)) std::fputs(kEraseLine, stderr);
}

}  // namespace tessel::cli
