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
/// Tells the user which inputs the call lacks.
void note_made_up_inputs(const std::string& path, const Call& call);

NamedTensor read_tensor(const std::string& path);

/// Whether the path ends in `extension`, such as ".onnx", in any case.
bool has_extension(const std::string& path, std::string_view extension);

/// The values of a flag that takes NAME=VALUE, by name. Both may hold '=': the split is the last one that leaves an
/// existing file, or else the last of all. Fails if a name has two values.
std::map<std::string, std::string> split_assignments(std::string_view flag, std::span<const std::string> texts);

/// Fails if writing `output` would destroy `input`.
void refuse_to_replace(const std::string& input, const std::string& output);

void print_note(const std::string& path, std::string_view note);
/// Prints and clears them.
void print_remarks(const std::string& path, Remarks& remarks);

}  // namespace tessel::cli
