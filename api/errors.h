#pragma once

// The messages are those of the command line, so they call an option by its flag.

#include "runtime/core/error.h"

namespace tessel::api {

/// Bad input, with the file that it is in at the start of the message.
class FileError : public Error {
 public:
  /// `place` is a path, perhaps with a line and a column after it.
  FileError(std::string_view place, std::string_view cause) : Error(fmt::format("{}: error: {}", place, cause)) {}
};

/// Options that make no sense whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace tessel::api
