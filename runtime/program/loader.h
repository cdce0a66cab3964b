#pragma once

#include "runtime/core/mapped_file.h"
#include "runtime/program/program.h"

namespace tessel {

/// The version of the file format that this build reads and writes.
int64_t format_version();

/// Whether the bytes start as a program file does.
bool has_program_identifier(std::span<const std::byte> bytes);

/// Reads and validates a `.tsl` file, whose weights stay mapped. Errors leave the path to the caller.
std::shared_ptr<const Program> load_program(const std::string& path);
/// The same from memory, which is aligned to 8 bytes and which `owner` keeps alive.
std::shared_ptr<const Program> load_program(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner);

}  // namespace tessel
