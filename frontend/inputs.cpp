#include "frontend/inputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "compiler/ir/text.h"
#include "frontend/dimensions.h"
#include "runtime/core/error.h"

namespace tessel::frontend {
namespace {

/// The shape that --bind or --input-shape gives an input, or null.
const Shape* given_shape(const Port& input, const ImportOptions& options) {
  if (options.bindings.contains(input.name)) return &options.bindings.at(input.name).shape();
  return options.input_shapes.contains(input.name) ? &options.input_shapes.at(input.name) : nullptr;
}

bool fits(const Shape& shape, const Port& input) {
  return !input.shape || std::ranges::equal(shape, *input.shape, [](int64_t size, const Dimension& declared) {
    return declared.size.value_or(size) == size;
  });
}

/// The sizes from --dim, and those that the given shapes agree on.
ByName<int64_t> named_sizes(const Graph& graph, const ImportOptions& options) {
  ByName<std::set<int64_t>> seen;
  for (const Port& input : graph.inputs) {
    const Shape* shape = given_shape(input, options);
    if (!shape || !input.shape || !fits(*shape, input)) continue;
    for (size_t axis = 0; axis < shape->size(); ++axis) seen[(*input.shape)[axis].name].insert((*shape)[axis]);
  }
  seen.erase("");
  ByName<int64_t> sizes(options.dims.begin(), options.dims.end());
  for (const auto& [name, values] : seen) {
    if (values.size() == 1) sizes.emplace(name, *values.begin());
  }
  return sizes;
}

std::optional<int64_t> size_of(const Dimension& dimension, const ByName<int64_t>& sizes) {
  return dimension.size ? dimension.size : evaluate_dimension(dimension.name, sizes);
}

template <class Map>
void check_names(const Map& given, const std::set<std::string>& known, std::string_view flag, std::string_view kind) {
  for (const auto& [name, _] : given) {
    if (known.contains(name)) continue;
    std::vector<std::string> choices;
    for (const std::string& choice : known) choices.push_back(quote(choice));
    fail("{}: the model has no {} {}; it has {}", flag, kind, quote(name),
         known.empty() ? "none" : fmt::to_string(fmt::join(choices, ", ")));
  }
}

void check_flags(const Graph& graph, const ImportOptions& options) {
  std::set<std::string> inputs;
  std::set<std::string> dimensions;
  for (const Port& input : graph.inputs) {
    const bool bound = options.bindings.contains(input.name);
    if (bound || !graph.initializers.contains(input.name)) inputs.insert(input.name);
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) {
      if (!dimension.name.empty()) dimensions.insert(dimension.name);
      for (std::string& name : names_in_formula(dimension.name)) dimensions.insert(std::move(name));
    }
    if (const Shape* shape = given_shape(input, options); shape && !fits(*shape, input)) {
      fail("{}: the input {} is {}, so its shape cannot be {}", bound ? "--bind" : "--input-shape", quote(input.name),
           declared_type(input), to_string(*shape));
    }
    if (bound && options.bindings.at(input.name).dtype() != input.dtype) {
      fail("--bind: the input {} is {}, but the file holds {}", quote(input.name), declared_type(input),
           options.bindings.at(input.name).type());
    }
  }
  check_names(options.dims, dimensions, "--dim", "input dimension");
  check_names(options.input_shapes, inputs, "--input-shape", "input");
  check_names(options.bindings, inputs, "--bind", "input");
}

}  // namespace

std::vector<Port> model_inputs(const Graph& graph) {
  std::vector<Port> inputs = graph.inputs;
  std::erase_if(inputs, [&](const Port& input) { return graph.initializers.contains(input.name); });
  return inputs;
}

std::vector<std::string> missing_flags(const Graph& graph, const ImportOptions& options) {
  std::vector<Port> open = model_inputs(graph);
  std::erase_if(open, [&](const Port& input) { return given_shape(input, options) || !input.dtype; });
  ByName<int64_t> sizes = named_sizes(graph, options);
  std::vector<std::string> flags;
  // Plain names come first, since the formulas may follow from them.
  for (const bool formulas : {false, true}) {
    for (const Port& input : open) {
      for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) {
        const std::vector<std::string> names = names_in_formula(dimension.name);
        const bool is_formula = !names.empty() && names.front() != dimension.name;
        if (is_formula != formulas || dimension.name.empty() || size_of(dimension, sizes)) continue;
        sizes[dimension.name] = 1;
        flags.push_back(shell_flag("--dim", dimension.name, "1"));
      }
    }
  }
  for (const Port& input : open) {
    Shape shape;
    bool settled = input.shape.has_value();
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>(1))) {
      settled &= size_of(dimension, sizes).has_value();
      shape.push_back(size_of(dimension, sizes).value_or(1));
    }
    if (!settled) flags.push_back(shell_flag("--input-shape", input.name, fmt::to_string(fmt::join(shape, "x"))));
  }
  return flags;
}

Types input_types(const Graph& graph, const ImportOptions& options) {
  check_flags(graph, options);
  const std::vector<std::string> flags = missing_flags(graph, options);
  require(flags.empty(), "the inputs have open dimensions; add these flags, with your sizes in place of each 1: {}",
          fmt::join(flags, " "));
  const ByName<int64_t> sizes = named_sizes(graph, options);
  Types types;
  for (const Port& input : model_inputs(graph)) {
    with_context([&] { return "input " + quote(input.name); },
                 [&] {
                   require(input.dtype.has_value(), "only tensors of real numbers and booleans are supported");
                   TensorType& type = types.emplace_back(*input.dtype);
                   if (const Shape* shape = given_shape(input, options)) {
                     type.shape = *shape;
                   } else {
                     for (const Dimension& dimension : *input.shape) type.shape.push_back(*size_of(dimension, sizes));
                   }
                   check_shape(type.shape);
                 });
  }
  return types;
}

std::string shell_flag(std::string_view flag, const std::string& name, std::string_view value) {
  const auto is_plain = [](uint8_t c) { return std::isalnum(c) || std::string_view("_./:+-").contains(c); };
  std::string argument = fmt::format("{}={}", name, value);
  if (!std::ranges::all_of(name, is_plain)) {
    std::string quoted = "'";
    for (char c : argument) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    argument = quoted + "'";
  }
  return fmt::format("{}{}{}", flag, name.starts_with('-') ? "=" : " ", argument);
}

std::string declared_type(const Port& port) {
  if (!port.dtype) return "not a tensor of numbers";
  if (!port.shape) return fmt::format("{}[...]", *port.dtype);
  std::vector<std::string> sizes;
  for (const auto& [size, name] : *port.shape)
    sizes.push_back(size ? std::to_string(*size) : name.empty() ? "?" : name);
  return fmt::format("{}[{}]", *port.dtype, fmt::join(sizes, ","));
}

}  // namespace tessel::frontend
