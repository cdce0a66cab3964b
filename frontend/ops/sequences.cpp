// Sequences and optionals, as lists that exist only during import.

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

Item as_sequence(Values tensors) { return {.sequence = std::move(tensors)}; }

Item first_item(Node& n) { return n.items().empty() ? Item() : n.items().front(); }

/// The position in an input, or else the last of the `count` that there are.
int64_t position(Node& n, size_t input, int64_t count) {
  const int64_t given = n.optional(input) ? n.constant_integer(input) : count - 1;
  const int64_t index = given < 0 ? given + std::ssize(n.sequence(0)) : given;
  require(index >= 0 && index < count, "position {} is outside a sequence of {}", given, n.sequence(0).size());
  return index;
}

Item insert(Node& n) {
  Values tensors = n.sequence(0);
  tensors.insert(tensors.begin() + position(n, 2, std::ssize(tensors) + 1), n.input(1));
  return as_sequence(std::move(tensors));
}

Item erase(Node& n) {
  Values tensors = n.sequence(0);
  tensors.erase(tensors.begin() + position(n, 1, std::ssize(tensors)));
  return as_sequence(std::move(tensors));
}

Item split_to_sequence(Node& n) {
  const Value x = n.input();
  const int64_t axis = n.axis(x.rank(), 0);
  if (n.optional(1) && n.input(1).rank() == 1) return as_sequence(split(x, axis, n.constant_ints(1)));
  const int64_t each = n.optional(1) ? std::min(n.constant_integer(1), kMaxElements) : 1;
  require(each > 0, "it cannot split into parts of {}", each);
  Values parts;
  for (int64_t i = 0; i < unrolled(ceil_div(x.dim(axis), each)); ++i) {
    const Value part = slice(x, axis, i * each, std::min(each, x.dim(axis) - i * each));
    parts.push_back(n.optional(1) || n.flag("keepdims", true) ? part : squeeze(part, axis));
  }
  return as_sequence(std::move(parts));
}

Items map(Node& n) {
  Items outputs;
  outputs.resize(n.output_count(), as_sequence({}));
  for (size_t i = 0; i < n.sequence(0).size(); ++i) {
    Items arguments;
    for (const Item& input : n.items()) {
      require(!input.sequence || input.sequence->size() == n.sequence(0).size(), "its sequences differ in length");
      arguments.push_back({input.sequence ? (*input.sequence)[i] : input.tensor});
    }
    const Values results = n.run("body", arguments).tensors();
    require(results.size() == outputs.size(), "its body has {} outputs, not {}", results.size(), outputs.size());
    for (size_t k = 0; k < results.size(); ++k) outputs[k].sequence->push_back(results[k]);
  }
  return outputs;
}

}  // namespace

Converters sequence_converters() {
  return {
      {"ConcatFromSequence",
       [](Node& n) { return (n.flag("new_axis") ? stack : concat)(n.sequence(0), n.integer("axis")); }},
      {"SequenceAt", [](Node& n) { return n.sequence(0)[position(n, 1, std::ssize(n.sequence(0)))]; }},
      {"SequenceConstruct", [](Node& n) { return as_sequence(n.inputs()); }},
      {"SequenceEmpty", [](Node&) { return as_sequence({}); }},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", [](Node& n) { return n.builder().scalar(DType::I64, n.sequence(0).size()); }},
      {"SequenceMap", map},
      {"SplitToSequence", split_to_sequence},
      {"Optional", first_item},
      {"OptionalGetElement", first_item},
      {"OptionalHasElement", [](Node& n) { return n.builder().scalar(DType::Bool, first_item(n) ? 1 : 0); }},
  };
}

}  // namespace tessel::frontend
