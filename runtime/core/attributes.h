#pragma once

#include <concepts>
#include <variant>

#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"

namespace tessel {

struct Attribute {
  using Content = std::variant<int64_t, double, Ints, std::string>;

  template <std::integral Integer>
  Attribute(std::string_view name, Integer value) : name(name), value(static_cast<int64_t>(value)) {}
  Attribute(std::string_view name, double value) : name(name), value(value) {}
  Attribute(std::string_view name, Ints value) : name(name), value(std::move(value)) {}
  Attribute(std::string_view name, std::string_view value) : name(name), value(std::string(value)) {}
  Attribute(std::string_view name, DType value) : Attribute(name, format_as(value)) {}

  bool operator==(const Attribute&) const = default;

  std::string name;
  Content value;
};

/// An op's compile-time parameters, kept sorted by name: `{{"axis", 1}, {"perm", Ints{1, 0}}}`.
/// The getters fail if the attribute has another type, or is missing and has no fallback.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes);

  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  double real(std::string_view name) const;
  double real(std::string_view name, double fallback) const;
  const Ints& ints(std::string_view name) const;
  std::string_view text(std::string_view name) const;
  std::string_view text(std::string_view name, std::string_view fallback) const;
  DType dtype(std::string_view name) const;

  Attributes& set(Attribute attribute);
  Attributes& erase(std::string_view name);
  Attributes with(Attribute attribute) const { return Attributes(*this).set(std::move(attribute)); }

  auto begin() const { return sorted_.begin(); }
  auto end() const { return sorted_.end(); }
  bool empty() const { return sorted_.empty(); }
  bool operator==(const Attributes&) const = default;

 private:
  const Attribute* find(std::string_view name) const;
  template <class T>
  const T& get(std::string_view name, std::string_view kind) const;

  std::vector<Attribute> sorted_;
};

}  // namespace tessel
