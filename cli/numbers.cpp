#include "cli/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "cli/commands.h"

namespace tessel::cli {
namespace {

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
  if (std::ranges::any_of(prompts, &Ints::empty)) throw UsageError("--tokens needs at least one token");
  return prompts;
}

}  // namespace tessel::cli
