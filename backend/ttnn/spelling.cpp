#include "backend/ttnn/spelling.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/ttnn/python_text.h"

namespace tessel {
namespace {

constexpr std::string_view kNone = "None";

std::string spell(std::string_view key, const PythonCall& call, std::span<const Field> fields) {
  if (key == "operands") return fmt::to_string(fmt::join(call.names, ", "));
  if (key[0] >= '0' && key[0] <= '9') {
    const size_t index = key[0] - '0';
    return index < call.operands.size() && call.operands[index] ? call.names[index] : std::string(kNone);
  }
  if (const auto field = std::ranges::find(fields, key, &Field::name); field != fields.end()) return field->spell(call);
  const std::string_view name = key.substr(0, key.find_first_of("=?")), suffix = key.substr(name.size());
  if (suffix == "?") return python::truth(call.op.attrs.flag(name) || call.op.config.fields.flag(name));
  for (const Attributes* attributes : {&call.op.attrs, &call.op.config.fields})
    for (const Attribute& attribute : *attributes)
      if (attribute.name == name) return python::literal(attribute.value);
  return std::string(suffix.empty() ? kNone : suffix.substr(1));
}

}  // namespace

std::string_view find_pattern(std::span<const Spelling> table, std::string_view name) {
  const auto row = std::ranges::find(table, name, &Spelling::name);
  return row == table.end() ? std::string_view() : row->pattern;
}

std::string expand(std::string_view pattern, const PythonCall& call, std::span<const Field> fields) {
  std::string text;
  for (size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
    const size_t close = pattern.find('}');
    const std::string value = spell(pattern.substr(open + 1, close - open - 1), call, fields);
    text += pattern.substr(0, open);
    if (value == kNone && text.ends_with('='))
      text.erase(text.rfind(", "));
    else
      text += value;
    pattern.remove_prefix(close + 1);
  }
  return text.append(pattern);
}

std::string pad_widths(const PythonCall& call) {
  const Attributes& attrs = call.op.attrs;
  std::vector<std::pair<int64_t, int64_t>> widths(call.in().rank());
  widths[attrs[attr::axis]] = {attrs[attr::before], attrs[attr::after]};
  return fmt::format("{}", widths);
}

}  // namespace tessel
