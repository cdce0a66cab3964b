#include "frontend/decoder.h"

#include <algorithm>

#include "compiler/ir/text.h"
#include "frontend/dimensions.h"
#include "frontend/inputs.h"
#include "runtime/core/error.h"

namespace tessel {

using namespace frontend;

namespace {

enum class Role : uint8_t { Tokens, Past, Mask, Positions, PastLength, TotalLength, LastPosition, UseCache };

struct Input {
  Port port;
  Role role;
};

/// The role that an op's specification gives to an input that it reads directly.
std::optional<Role> role_by_reader(const Graph& graph, const std::string& input) {
  static const std::map<std::pair<std::string, size_t>, Role> kOperands{
      {{"Attention", 6}, Role::TotalLength},
      {{"If", 0}, Role::UseCache},
      {{"RotaryEmbedding", 3}, Role::Positions},
      {{"TensorScatter", 2}, Role::PastLength},
      {{"com.microsoft.GroupQueryAttention", 5}, Role::LastPosition},
      {{"com.microsoft.GroupQueryAttention", 6}, Role::TotalLength},
      {{"com.microsoft.GroupQueryAttention", 9}, Role::Positions},
      {{"com.microsoft.RotaryEmbedding", 1}, Role::Positions},
  };
  for (const NodeDef& node : graph.nodes)
    for (size_t i = 0; i < node.inputs.size(); ++i)
      if (node.inputs[i] == input && kOperands.contains({node.op(), i})) return kOperands.at({node.op(), i});
  return std::nullopt;
}

/// A mask and position ids look like token ids from outside, so only their names tell them apart.
std::optional<Role> find_role(const Graph& graph, const Port& port, const Port* tokens) {
  if (!port.dtype || !port.shape) return std::nullopt;
  const size_t rank = port.shape->size();
  if (is_float(*port.dtype) && rank == 4) return Role::Past;
  if (const auto role = role_by_reader(graph, port.name); role && rank <= 2) return role;
  const auto is_named = [&](std::string_view part) { return port.name.contains(part); };
  if (is_named("mask") && rank == 2) return Role::Mask;
  if (is_named("pos") && (rank == 1 || rank == 2)) return Role::Positions;
  if (rank != 2 || !is_integer(*port.dtype)) return std::nullopt;
  if (!tokens) return Role::Tokens;
  return port.shape->back().name != tokens->shape->back().name ? std::optional(Role::Mask) : std::nullopt;
}

std::vector<Input> find_roles(const Graph& graph, const ImportOptions& options) {
  std::vector<Input> inputs;
  std::optional<Port> tokens;
  for (const Port& port : model_inputs(graph)) {
    if (options.bindings.contains(port.name)) continue;
    const std::optional<Role> role = find_role(graph, port, tokens ? &*tokens : nullptr);
    require(role.has_value(),
            "--kv-cache: the input {} ({}) is not token ids, a mask, positions or a past of [batch, heads, length, "
            "width]; if it never changes, give it a value with --bind",
            quote(port.name), declared_type(port));
    if (role == Role::Tokens) tokens = port;
    inputs.push_back({port, *role});
  }
  require(
      std::ranges::contains(inputs, Role::Past, &Input::role),
      "--kv-cache needs a decoder that takes past keys and values, and this model takes none; export it with a past");
  require(tokens.has_value(), "--kv-cache needs an input of token ids, as [batch, length]");
  require(!tokens->shape->back().size,
          "--kv-cache needs any number of tokens, but {} is {}; use the merged decoder, or export with an open length",
          quote(tokens->name), declared_type(*tokens));
  return inputs;
}

ImportOptions step_options(const std::vector<Input>& inputs, ImportOptions options, int64_t past, int64_t tokens) {
  const ByName<int64_t> given(options.dims.begin(), options.dims.end());
  const auto size_of = [&](const Dimension& dimension) {
    return dimension.size ? dimension.size : evaluate_dimension(dimension.name, given);
  };
  const int64_t batch = size_of(std::ranges::find(inputs, Role::Tokens, &Input::role)->port.shape->front()).value_or(1);
  for (const auto& [port, role] : inputs) {
    const std::vector<Dimension>& declared = *port.shape;
    Shape shape(declared.size(), batch);
    const auto bind = [&](int64_t first, int64_t step) {
      Ints values(element_count(shape), first);
      for (int64_t i = 0; step != 0 && i < std::ssize(values); ++i) values[i] += i % shape.back();
      options.bindings[port.name] = Tensor::from_ints(DType::I64, shape, values).to(*port.dtype);
    };
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = declared[axis].size.value_or(axis == 0 ? batch : 1);
    switch (role) {
      case Role::Tokens: options.input_shapes[port.name] = {batch, tokens}; break;
      case Role::Past:
        for (const size_t axis : {1, 3}) {
          require(size_of(declared[axis]).has_value(), "the input {} has an open dimension; add {}, with its size",
                  quote(port.name), shell_flag("--dim", declared[axis].name, "N"));
          shape[axis] = *size_of(declared[axis]);
        }
        require(!given.contains(declared[2].name), "--kv-cache chooses the lengths itself; leave out --dim {}",
                declared[2].name);
        shape[2] = declared[2].size.value_or(past);
        require(!declared[2].size || shape[2] >= past + tokens, "{} holds only {} tokens", quote(port.name), shape[2]);
        options.input_shapes[port.name] = shape;
        break;
      case Role::Mask:
        shape.back() = past + tokens;
        bind(1, 0);
        break;
      case Role::Positions:
        shape.back() = tokens;
        bind(past, 1);
        break;
      case Role::PastLength: bind(past, 0); break;
      case Role::TotalLength: bind(past + tokens, 0); break;
      case Role::LastPosition: bind(past + tokens - 1, 0); break;
      case Role::UseCache: shape.assign(shape.size(), 1); bind(1, 0);
    }
  }
  return options;
}

}  // namespace

DecoderImport open_decoder(const std::string& path, const ImportOptions& options) {
  require(options.input_shapes.empty(), "--kv-cache chooses the inputs' shapes itself; give the batch with --dim");
  const auto model = std::make_shared<const Model>(read_model(path));
  return [=, inputs = find_roles(model->graph, options)](int64_t past, int64_t tokens) {
    Module module;
    import_entry(*model, step_options(inputs, options, past, tokens), module);
    return module;
  };
}

}  // namespace tessel
