#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace tessel {

/// Bad input. The message names the cause and is shown to the user as it is.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(format.get(), fmt::make_format_args(args...));
}

/// The arguments are evaluated even when the condition holds: use `fail` where they cost anything.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) throw_error(format.get(), fmt::make_format_args(args...));
}

/// Runs `body`, and puts what `where` returns before the message of any error that it raises.
template <class Where, class Body>
decltype(auto) with_context(Where&& where, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail("{}: {}", where(), error.what());
  }
}

}  // namespace tessel
