#include "api/detail/files.h"

#include <algorithm>
#include <cctype>

#include "runtime/program/loader.h"

namespace tessel::api {

bool has_extension(const std::string& path, std::string_view extension) {
  return std::ranges::equal(std::filesystem::path(path).extension().string(), extension, {},
                            [](unsigned char letter) { return std::tolower(letter); });
}

std::string read_text(const std::string& path) {
  return in_file(path, [&] { return std::string(MappedFile::open(path)->text()); });
}

NamedTensor read_tensor(const std::string& path) {
  return in_file(path, [&] { return read_tensor_file(path); });
}

Tensor tensor_of(const TensorSource& source) {
  const auto* tensor = std::get_if<Tensor>(&source);
  return tensor ? *tensor : read_tensor(path_of(source)).tensor;
}

std::string path_of(const TensorSource& source) {
  const auto* path = std::get_if<std::filesystem::path>(&source);
  return path ? path->string() : "";
}

std::shared_ptr<const Program> read_program(const std::string& path) {
  return in_file(path, [&] { return load_program(path); });
}

void refuse_to_replace(const std::string& input, const std::string& output) {
  if (std::error_code missing; std::filesystem::equivalent(input, output, missing))
    throw UsageError(fmt::format("the output would replace {}; name another file", input));
}

}  // namespace tessel::api
