#include "cli/files.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <ranges>

#include "runtime/program/loader.h"

namespace tessel::cli {

namespace fs = std::filesystem;

std::pair<std::string, std::string> split_assignment(std::string_view flag, const std::string& text) {
  size_t split = text.rfind('=');
  if (split == std::string::npos) throw UsageError(fmt::format("{} takes NAME=VALUE, not {:?}", flag, text));
  std::error_code ignored;
  for (size_t at = 0; (at = text.find('=', at + 1)) != std::string::npos;)
    if (fs::exists(text.substr(at + 1), ignored)) split = at;
  return {text.substr(0, split), text.substr(split + 1)};
}

std::optional<int64_t> parse_size(std::string_view text) {
  int64_t size = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  return error == std::errc() && end == text.end() && size >= 0 ? std::optional(size) : std::nullopt;
}

Ints parse_sizes(std::string_view flag, std::string_view text, char separator) {
  Ints sizes;
  for (const auto part : std::views::split(text, separator)) {
    std::string_view digits(part.begin(), part.end());
    digits.remove_prefix(std::min(digits.find_first_not_of(" ["), digits.size()));
    const auto size = parse_size(digits.substr(0, digits.find_last_not_of(" ]\r\n") + 1));
    if (!size)
      throw UsageError(fmt::format("{} takes whole numbers with '{}' between them, not {:?}", flag, separator, text));
    sizes.push_back(*size);
  }
  return sizes;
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

void print_remarks(const std::string& path, Remarks& remarks) {
  for (const std::string& remark : remarks) fmt::print(stderr, "{}: remark: {}\n", path, remark);
  remarks.clear();
}

}  // namespace tessel::cli
