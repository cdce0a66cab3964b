// Which entry a call is for, and whether its inputs fit.

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "runtime/core/error.h"
#include "runtime/program/session.h"

namespace tessel {
namespace {

const TensorType* input_type(const Entry& entry, const std::string& name) {
  const auto found = std::ranges::find(entry.input_names, name);
  return found == entry.input_names.end() ? nullptr
                                          : &entry.values[entry.code.inputs[found - entry.input_names.begin()]].type;
}

}  // namespace

const Entry& find_entry(const Program& program, std::string_view name) {
  const auto found = std::ranges::find(program.entries, name, &Entry::name);
  if (found == program.entries.end())
    fail("the program has no entry {:?}; its entries are {}", name,
         program.entries | std::views::transform(&Entry::name));
  return *found;
}

const Entry& entry_for(const Program& program, const NamedTensors& inputs) {
  if (program.entries.size() == 1) return program.entries.front();
  std::string choices;
  for (const Entry& entry : program.entries) {
    const auto fits = [&](const auto& input) {
      const TensorType* type = input_type(entry, input.first);
      return type && type->shape == input.second.shape();
    };
    if (std::ranges::all_of(inputs, fits)) return entry;
    choices += fmt::format("\n  note: {:?} takes", entry.name);
    for (const std::string& name : entry.input_names)
      choices += fmt::format(" {:?} {}", name, *input_type(entry, name));
  }
  std::string given;
  for (const auto& [name, tensor] : inputs) given += fmt::format(" {:?} {}", name, tensor.type());
  fail("no entry takes{}{}", given, choices);
}

void check_input(const Entry& entry, const std::string& name, const Tensor& tensor) {
  const TensorType* type = input_type(entry, name);
  if (!type) fail("there is no input {:?}; the inputs are {}", name, entry.input_names);
  const TensorType& expected = *type;
  require(static_cast<bool>(tensor), "the tensor for the input {:?} has no data", name);
  require(tensor.dtype() == expected.dtype, "the input {:?} must be {}, but is {}; convert it to {}", name, expected,
          tensor.type(), expected.dtype);
  require(tensor.shape() == expected.shape, "the input {:?} must be {}, but is {}; shapes are fixed when compiling",
          name, expected, tensor.type());
}

}  // namespace tessel
