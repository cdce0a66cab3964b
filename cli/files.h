#pragma once

// Reading the files that commands name.

#include <set>

#include "cli/commands.h"
#include "compiler/pipeline.h"
#include "runtime/core/error.h"
#include "runtime/files/tensor_file.h"
#include "runtime/program/session.h"

namespace tessel::cli {

/// Runs `body`, and blames the file for any error that it raises.
template <class Body>
decltype(auto) in_file(const std::string& path, Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw FileError(fmt::format("{}: error: {}", path, error.what()));
  }
}

/// Imports an ONNX model or parses an `.ir` file, and applies the options.
Module read_module(const ModelArgs& args);

/// Every file that the module was made from.
std::set<std::string> files_behind(const ModelArgs& args, const Module& module);

std::shared_ptr<const Program> read_program(const std::string& path);

/// The inputs that the flags name, and the entry that they fit.
struct Call {
  const Entry& entry;
  NamedTensors inputs;
};
Call read_call(const InputArgs& args, const Program& program);

NamedTensor read_tensor(const std::string& path);

/// Splits NAME=VALUE. Both may hold '=': the split is the last one that leaves an existing file, or else the last of
/// all.
std::pair<std::string, std::string> split_assignment(std::string_view flag, const std::string& text);

std::optional<int64_t> parse_size(std::string_view text);
/// The numbers of a flag's value, such as "2x128".
Ints parse_sizes(std::string_view flag, std::string_view text, char separator);

/// Fails if writing `output` would destroy `input`.
void refuse_to_replace(const std::string& input, const std::string& output);

/// Prints and clears them.
void print_remarks(const std::string& path, Remarks& remarks);

}  // namespace tessel::cli
