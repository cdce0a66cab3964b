#pragma once

// Reading the files that commands name, and saying what an error is about.

#include "api/errors.h"
#include "api/inputs.h"
#include "runtime/files/tensor_file.h"
#include "runtime/program/program.h"

namespace tessel::api {

/// Runs `body`, and blames the file for any error that blames nothing yet.
template <class Body>
decltype(auto) in_file(const std::string& path, Body&& body) {
  try {
    return body();
  } catch (const FileError&) {
    throw;
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw FileError(path, error.what());
  }
}

/// Runs `body`, and blames the options for any error.
template <class Body>
decltype(auto) in_options(Body&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

std::string read_text(const std::string& path);
std::shared_ptr<const Program> read_program(const std::string& path);
NamedTensor read_tensor(const std::string& path);

Tensor tensor_of(const TensorSource& source);
/// Empty for a tensor in memory.
std::string path_of(const TensorSource& source);

/// Whether the path ends in `extension`, such as ".onnx", in any case.
bool has_extension(const std::string& path, std::string_view extension);

/// Fails if writing `output` would destroy `input`.
void refuse_to_replace(const std::string& input, const std::string& output);

}  // namespace tessel::api
