#pragma once

// The patterns in which the tables of calls are written. Braces hold one of these:
//
//   {0}           an operand; {operands} is all of them
//   {axis}        an attribute, or a field of the program config
//   {step=1}      one with a default
//   {last?}       one that is a truth value
//   {starts}      a `Field`, which hides an attribute of its name
//
// What is absent is None, and a keyword argument that is None is left out.

#include "backend/ttnn/calls.h"

namespace tessel {

struct Spelling {
  std::string_view name;
  std::string_view pattern;
};

/// Something that is worked out from the call.
struct Field {
  std::string_view name;
  std::string (*spell)(const PythonCall&);
};

/// The pattern of that name; empty if there is none.
std::string_view find_pattern(std::span<const Spelling> table, std::string_view name);

std::string expand(std::string_view pattern, const PythonCall& call, std::span<const Field> fields);

/// `[(0, 0), (before, after), ...]` for a `pad`.
std::string pad_widths(const PythonCall& call);

}  // namespace tessel
