#include "runtime/core/attributes.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace tessel {

Attributes::Attributes(std::initializer_list<Attribute> attributes) {
  sorted_.reserve(attributes.size());
  for (const Attribute& attribute : attributes) set(attribute);
}

const Attribute* Attributes::find(std::string_view name) const {
  auto found = std::ranges::find(sorted_, name, &Attribute::name);
  return found == sorted_.end() ? nullptr : &*found;
}

template <class T>
const T& Attributes::stored(std::string_view name, std::string_view kind) const {
  const Attribute* attribute = find(name);
  const T* value = attribute ? std::get_if<T>(&attribute->value) : nullptr;
  if (!value) fail("the attribute '{}' must be {}", name, kind);
  return *value;
}

int64_t Attributes::integer(std::string_view name) const { return stored<int64_t>(name, "an integer"); }

int64_t Attributes::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

int64_t Attributes::operator[](const Key<int64_t>& key) const {
  return key.fallback ? integer(key.name, *key.fallback) : integer(key.name);
}

double Attributes::operator[](const Key<double>& key) const {
  return key.fallback && !has(key) ? *key.fallback : stored<double>(key.name, "a real number");
}

double Attributes::operator[](const Key<Number>& key) const {
  const Attribute* attribute = find(key.name);
  if (attribute && std::holds_alternative<int64_t>(attribute->value)) return std::get<int64_t>(attribute->value);
  return key.fallback && !attribute ? *key.fallback : stored<double>(key.name, "a number");
}

const Ints& Attributes::operator[](const Key<Ints>& key) const { return stored<Ints>(key.name, "a list of integers"); }

std::string_view Attributes::operator[](const Key<std::string>& key) const {
  return stored<std::string>(key.name, "a string");
}

DType Attributes::operator[](const Key<DType>& key) const {
  const std::optional<DType> parsed = parse_dtype(stored<std::string>(key.name, "a string"));
  if (!parsed) fail("the attribute '{}' must name a dtype", key.name);
  return *parsed;
}

void Attributes::check(const AttributeKey& key) const {
  const auto read_as = [&]<class T>(std::type_identity<T>) { (*this)[Key<T>(key.name)]; };
  switch (key.type) {
    using enum AttributeKey::Type;
    case Integer:
    case Flag: return read_as(std::type_identity<int64_t>());
    case Real: return read_as(std::type_identity<double>());
    case Number: return read_as(std::type_identity<tessel::Number>());
    case Ints: return read_as(std::type_identity<tessel::Ints>());
    case DType: return read_as(std::type_identity<tessel::DType>());
    case Text:
    case Op: return read_as(std::type_identity<std::string>());
  }
}

Attributes& Attributes::set(Attribute attribute) {
  auto at = std::ranges::lower_bound(sorted_, attribute.name, {}, &Attribute::name);
  if (at != sorted_.end() && at->name == attribute.name)
    *at = std::move(attribute);
  else
    sorted_.insert(at, std::move(attribute));
  return *this;
}

Attributes& Attributes::erase(const AttributeKey& key) {
  std::erase_if(sorted_, [&](const Attribute& attribute) { return attribute.name == key.name; });
  return *this;
}

}  // namespace tessel
