#pragma once

#include <concepts>
#include <variant>

#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"

namespace tessel {

class OpType;

/// The type of an attribute that keeps an integer exact, and may be a real number too.
struct Number {};

/// What an op says of an attribute that it takes. runtime/ops/attribute_keys.h has them all.
struct AttributeKey {
  enum class Type : uint8_t { Integer, Flag, Real, Number, Ints, Text, DType, Op };

  std::string_view name{};
  Type type = Type::Integer;
  std::optional<int8_t> fallback{};  // what a missing number is read as
};

template <class T>
struct Key : AttributeKey {
  constexpr explicit Key(std::string_view key, std::optional<int8_t> otherwise = {})
      : AttributeKey{key, type_of(), otherwise} {}

 private:
  static constexpr Type type_of() {
    if (std::same_as<T, int64_t>) return Type::Integer;
    if (std::same_as<T, bool>) return Type::Flag;
    if (std::same_as<T, double>) return Type::Real;
    if (std::same_as<T, Number>) return Type::Number;
    if (std::same_as<T, Ints>) return Type::Ints;
    if (std::same_as<T, DType>) return Type::DType;
    return std::same_as<T, OpType> ? Type::Op : Type::Text;
  }
};

struct Attribute {
  using Content = std::variant<int64_t, double, Ints, std::string>;

  template <std::integral Integer>
  Attribute(const Key<int64_t>& key, Integer value) : Attribute(key.name, value) {}
  Attribute(const Key<bool>& key, bool value) : Attribute(key.name, value) {}
  Attribute(const Key<double>& key, double value) : Attribute(key.name, value) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Attribute(const Key<Number>& key, T value) : Attribute(key.name, value) {}
  Attribute(const Key<Ints>& key, Ints value) : Attribute(key.name, std::move(value)) {}
  Attribute(const Key<std::string>& key, std::string_view value) : Attribute(key.name, value) {}
  Attribute(const Key<DType>& key, DType value) : Attribute(key.name, format_as(value)) {}
  Attribute(const Key<OpType>& key, OpType value);

  // By name: what is read from a file, and the fields of a program config.
  template <std::integral Integer>
  Attribute(std::string_view name, Integer value) : name(name), value(static_cast<int64_t>(value)) {}
  Attribute(std::string_view name, double value) : name(name), value(value) {}
  Attribute(std::string_view name, Ints value) : name(name), value(std::move(value)) {}
  Attribute(std::string_view name, std::string_view value) : name(name), value(std::string(value)) {}

  bool operator==(const Attribute&) const = default;

  std::string name;
  Content value;
};

/// An op's compile-time parameters, kept sorted by name: `{{attr::axis, 1}, {attr::perm, Ints{1, 0}}}`.
/// Reading one fails if it has another type, or is missing and has no fallback.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes);

  bool has(const AttributeKey& key) const { return has(key.name); }
  int64_t operator[](const Key<int64_t>& key) const;
  bool operator[](const Key<bool>& key) const { return integer(key.name, key.fallback.value_or(0)) != 0; }
  double operator[](const Key<double>& key) const;
  double operator[](const Key<Number>& key) const;
  const Ints& operator[](const Key<Ints>& key) const;
  std::string_view operator[](const Key<std::string>& key) const;
  DType operator[](const Key<DType>& key) const;
  /// Absent if the attribute is.
  OpType operator[](const Key<OpType>& key) const;
  template <class T>
  auto get(const Key<T>& key, const auto& fallback) const -> std::decay_t<decltype((*this)[key])> {
    return has(key) ? (*this)[key] : std::decay_t<decltype((*this)[key])>(fallback);
  }
  /// Fails unless the attribute is there and has the key's type.
  void check(const AttributeKey& key) const;

  // By name, likewise.
  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }

  Attributes& set(Attribute attribute);
  Attributes& erase(const AttributeKey& key);
  Attributes with(Attribute attribute) const { return Attributes(*this).set(std::move(attribute)); }
  Attributes without(const AttributeKey& key) const { return Attributes(*this).erase(key); }

  auto begin() const { return sorted_.begin(); }
  auto end() const { return sorted_.end(); }
  bool empty() const { return sorted_.empty(); }
  bool operator==(const Attributes&) const = default;

 private:
  const Attribute* find(std::string_view name) const;
  template <class T>
  const T& stored(std::string_view name, std::string_view kind) const;

  std::vector<Attribute> sorted_;
};

}  // namespace tessel
