#pragma once

#include <functional>
#include <string_view>

namespace tessel::api {

/// Hears what a command has to say while it works. By default all of it is dropped.
struct Listener {
  /// Something that the user may not expect, such as an option or a file that had no effect.
  std::function<void(std::string_view path, std::string_view note)> on_note = [](auto, auto) {};
  /// The reason for one of the compiler's decisions.
  std::function<void(std::string_view path, std::string_view remark)> on_remark = [](auto, auto) {};
  /// What is going on, such as "write 40%". It may be called after every op.
  std::function<void(std::string_view activity)> on_progress = [](auto) {};
  /// A step of `compile` has ended: a stage, "generate" or "write".
  std::function<void(std::string_view step, double milliseconds)> on_step = [](auto, auto) {};
};

}  // namespace tessel::api
