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
const T& Attributes::get(std::string_view name, std::string_view kind) const {
  const Attribute* attribute = find(name);
  const T* value = attribute ? std::get_if<T>(&attribute->value) : nullptr;
  if (!value) fail("the attribute '{}' must be {}", name, kind);
  return *value;
}

int64_t Attributes::integer(std::string_view name) const { return get<int64_t>(name, "an integer"); }
double Attributes::real(std::string_view name) const { return get<double>(name, "a real number"); }
const Ints& Attributes::ints(std::string_view name) const { return get<Ints>(name, "a list of integers"); }
std::string_view Attributes::text(std::string_view name) const { return get<std::string>(name, "a string"); }

int64_t Attributes::integer(std::string_view name, int64_t fallback) const {
  return has(name) ? integer(name) : fallback;
}

double Attributes::real(std::string_view name, double fallback) const { return has(name) ? real(name) : fallback; }

std::string_view Attributes::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? text(name) : fallback;
}

DType Attributes::dtype(std::string_view name) const {
  std::optional<DType> parsed = parse_dtype(text(name));
  if (!parsed) fail("the attribute '{}' must name a dtype", name);
  return *parsed;
}

Attributes& Attributes::set(Attribute attribute) {
  auto at = std::ranges::lower_bound(sorted_, attribute.name, {}, &Attribute::name);
  if (at != sorted_.end() && at->name == attribute.name)
    *at = std::move(attribute);
  else
    sorted_.insert(at, std::move(attribute));
  return *this;
}

Attributes& Attributes::erase(std::string_view name) {
  std::erase_if(sorted_, [&](const Attribute& attribute) { return attribute.name == name; });
  return *this;
}

}  // namespace tessel
