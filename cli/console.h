#pragma once

#include <chrono>

#include "api/listener.h"

namespace tessel::cli {

/// Prints on the standard error what a command says while it works. Its last line tells what is going on, once the
/// work has lasted long enough for someone to wonder.
class Console {
 public:
  struct Verbosity {
    bool remarks = false;
    bool timing = false;
  };

  Console() = default;
  explicit Console(Verbosity verbosity) : verbosity_(verbosity) {}
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear_progress(); }

  api::Listener listener();
  /// `kind` is "note" or "remark".
  void print(std::string_view path, std::string_view kind, std::string_view text);
  /// Comes before any other output.
  void clear_progress();

 private:
  using Clock = std::chrono::steady_clock;

  void show_progress(std::string_view activity);

  Verbosity verbosity_;
  Clock::time_point start_ = Clock::now();
  bool shows_progress_ = false;
};

}  // namespace tessel::cli
