#pragma once

#include "compiler/ops/build.h"
#include "frontend/onnx/model.h"
#include "runtime/core/error.h"

namespace tessel::frontend {

/// What an ONNX name stands for. Sequences and optionals exist only during import; an empty optional is neither.
struct Item {
  Value tensor{};
  std::optional<Values> sequence{};

  explicit operator bool() const { return tensor || sequence; }
};

/// A node's inputs or outputs, which a converter may give as one tensor or as several.
struct Items : std::vector<Item> {
  Items() = default;
  Items(Item item) { push_back(std::move(item)); }
  Items(Value tensor) : Items(Item{tensor}) {}
  Items(const Values& tensors) {
    for (Value tensor : tensors) push_back({tensor});
  }

  /// Fails unless all are tensors.
  Values tensors() const;
};

class Scope;

/// One ONNX node as its converter sees it. The getters fail on what is missing and has no fallback.
class Node {
 public:
  Node(Scope& scope, const NodeDef& def, Items inputs, int64_t opset)
      : scope_(scope), def_(def), inputs_(std::move(inputs)), opset_(opset) {}

  int64_t opset() const { return opset_; }
  Builder& builder() const;
  /// The name by which ops and reports refer to it.
  const std::string& source() const { return builder().sources.front(); }

  const Items& items() const { return inputs_; }
  Values inputs() const { return inputs_.tensors(); }
  Value input(size_t index = 0) const;
  /// Absent if the node leaves it out.
  Value optional(size_t index) const { return index < inputs_.size() ? inputs_[index].tensor : Value(); }
  const Values& sequence(size_t index) const;

  size_t output_count() const { return def_.outputs.size(); }
  bool wants(size_t output) const { return output < output_count() && !def_.outputs[output].empty(); }

  bool is_constant(Value value) const;
  /// The content of a value that decides a shape. If it depends on inputs, the error says which to bind.
  Tensor constant(Value value) const;
  Ints constant_ints(size_t input) const { return constant(this->input(input)).ints(); }
  int64_t constant_integer(size_t input) const;
  double constant_real(size_t input) const;
  /// A list that older opsets give as an attribute and newer ones as an input.
  std::optional<Ints> list(std::string_view attribute, size_t input) const;

  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  /// An integer that counts something, such as heads or groups: at least 1, and safe to multiply by another.
  int64_t count(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
  Ints ints(std::string_view name, std::optional<Ints> fallback = {}) const;
  /// These two are empty if the attribute is missing.
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// A text attribute that must be one of `choices`, and defaults to the first.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  Value tensor(std::string_view name) const;
  /// The `axis` attribute, counted from the front.
  int64_t axis(int64_t rank, std::optional<int64_t> fallback = {}) const;

  /// Converts the graph in an attribute, once more, for these arguments.
  Items run(std::string_view graph, const Items& arguments) const;

 private:
  const AttributeValue* find(std::string_view name) const;
  template <class T>
  T get(std::string_view name, std::optional<T> fallback) const;

  Scope& scope_;
  const NodeDef& def_;
  Items inputs_;
  int64_t opset_;
};

}  // namespace tessel::frontend
