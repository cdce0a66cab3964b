#include "cli/files.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "runtime/program/loader.h"

namespace tessel::cli {
namespace {

namespace fs = std::filesystem;

std::pair<std::string, std::string> split_assignment(std::string_view flag, const std::string& text) {
  size_t split = text.rfind('=');
  if (split == std::string::npos) throw UsageError(fmt::format("{} takes NAME=VALUE, not {:?}", flag, text));
  std::error_code ignored;
  for (size_t at = 0; (at = text.find('=', at + 1)) != std::string::npos;)
    if (fs::exists(text.substr(at + 1), ignored)) split = at;
  return {text.substr(0, split), text.substr(split + 1)};
}

}  // namespace

std::map<std::string, std::string> split_assignments(std::string_view flag, std::span<const std::string> texts) {
  std::map<std::string, std::string> values;
  for (const std::string& text : texts) {
    const auto [name, value] = split_assignment(flag, text);
    if (const std::string& first = values.emplace(name, value).first->second; first != value)
      throw UsageError(fmt::format("{} gives {:?} twice, as {:?} and as {:?}", flag, name, first, value));
  }
  return values;
}

bool has_extension(const std::string& path, std::string_view extension) {
  return std::ranges::equal(fs::path(path).extension().string(), extension, {},
                            [](unsigned char letter) { return std::tolower(letter); });
}

NamedTensor read_tensor(const std::string& path) {
  return in_file(path, [&] { return read_tensor_file(path); });
}

std::shared_ptr<const Program> read_program(const std::string& path) {
  return in_file(path, [&] { return load_program(path); });
}

void refuse_to_replace(const std::string& input, const std::string& output) {
  if (std::error_code missing; fs::equivalent(input, output, missing))
    throw UsageError(fmt::format("the output would replace {}; name another file", input));
}

void print_note(const std::string& path, std::string_view note) { fmt::print(stderr, "{}: note: {}\n", path, note); }

void print_remarks(const std::string& path, Remarks& remarks) {
  for (const std::string& remark : remarks) fmt::print(stderr, "{}: remark: {}\n", path, remark);
  remarks.clear();
}

}  // namespace tessel::cli
