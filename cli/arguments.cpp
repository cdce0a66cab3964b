#include "cli/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "api/errors.h"

namespace tessel::cli {
namespace {

using api::UsageError;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// Takes off one pair of brackets, if there is one.
std::string_view unwrapped(std::string_view text) {
  text = trimmed(text);
  return text.starts_with('[') && text.ends_with(']') ? trimmed(text.substr(1, text.size() - 2)) : text;
}

/// The inner lists of "[[1,2],[3,4]]". Any other text is one row.
std::vector<std::string_view> rows_of(std::string_view text) {
  std::vector<std::string_view> rows;
  for (std::string_view rest = unwrapped(text); rest.starts_with('[') && rest.ends_with(']');) {
    rows.push_back(rest.substr(0, rest.find(']') + 1));
    rest = trimmed(rest.substr(rows.back().size()));
    if (rest.empty()) return rows;
    if (!rest.starts_with(',')) break;
    rest = trimmed(rest.substr(1));
  }
  return {text};
}

std::pair<std::string, std::string> split_assignment(std::string_view flag, const std::string& text) {
  size_t split = text.rfind('=');
  if (split == std::string::npos) throw UsageError(fmt::format("{} takes NAME=VALUE, not {:?}", flag, text));
  std::error_code ignored;
  for (size_t at = 0; (at = text.find('=', at + 1)) != std::string::npos;)
    if (std::filesystem::exists(text.substr(at + 1), ignored)) split = at;
  return {text.substr(0, split), text.substr(split + 1)};
}

/// The values of a flag that takes NAME=VALUE, by name. Both may hold '=': the split is the last one that leaves an
/// existing file, or else the last of all. Fails if a name has two values.
std::map<std::string, std::string> split_assignments(std::string_view flag, std::span<const std::string> texts) {
  std::map<std::string, std::string> values;
  for (const std::string& text : texts) {
    const auto [name, value] = split_assignment(flag, text);
    if (const std::string& first = values.emplace(name, value).first->second; first != value)
      throw UsageError(fmt::format("{} gives {:?} twice, as {:?} and as {:?}", flag, name, first, value));
  }
  return values;
}

std::map<std::string, api::TensorSource> parse_tensor_files(std::string_view flag, std::span<const std::string> texts) {
  std::map<std::string, api::TensorSource> files;
  for (const auto& [name, path] : split_assignments(flag, texts)) files[name] = std::filesystem::path(path);
  return files;
}

}  // namespace

std::optional<int64_t> parse_size(std::string_view text) {
  int64_t size = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  return error == std::errc() && end == text.end() && size >= 0 ? std::optional(size) : std::nullopt;
}

Ints parse_sizes(std::string_view flag, std::string_view text, char separator) {
  Ints sizes;
  for (const auto part : std::views::split(unwrapped(text), separator)) {
    const auto size = parse_size(trimmed({part.begin(), part.end()}));
    if (!size)
      throw UsageError(fmt::format("{} takes whole numbers with '{}' between them, not {:?}", flag, separator, text));
    sizes.push_back(*size);
  }
  return sizes;
}

std::vector<Ints> parse_prompts(std::span<const std::string> values) {
  std::vector<Ints> prompts;
  for (const std::string& value : values)
    for (const std::string_view row : rows_of(value)) prompts.push_back(parse_sizes("--tokens", row, ','));
  return prompts;
}

api::Model parse_model(const ModelArgs& args) {
  api::Model model = args.model;
  for (const auto& [name, sizes] : split_assignments("--input-shape", args.input_shapes))
    model.input_shapes[name] = parse_sizes("--input-shape", sizes, 'x');
  model.bindings = parse_tensor_files("--bind", args.bindings);
  for (const auto& [name, sizes] : split_assignments("--dim", args.dims))
    model.dims[name] = parse_sizes("--dim", sizes, ',');
  return model;
}

api::Inputs parse_inputs(const InputArgs& args) {
  return {.folder = args.folder, .tensors = parse_tensor_files("--input", args.files), .entry = args.entry};
}

}  // namespace tessel::cli
