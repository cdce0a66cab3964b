#pragma once

// What the columns of elementwise_table.h mean.

#include <algorithm>

#include "runtime/ops/attribute_keys.h"
#include "runtime/ops/op_type.h"

namespace tessel::formula_table {

enum Trait : unsigned {
  kFloats = 1,
  kIntegers = 2,
  kBools = 4,
  kCommutes = 8,
  kPredicate = 16,  // the result is bool
  kCondition = 32,  // the first operand is a truth value, of any dtype
  kTruths = 64,     // all operands are
  kLibrary = 128,   // needs the C library, so generated code leaves it to the runtime
  kFuses = 256,     // an activation that a layer may take in
  kTame = 512,      // has no pole, no gap in its domain and no exponential growth
  kNumbers = kFloats | kIntegers,
  kAny = kNumbers | kBools,
  kLogic = kFloats | kBools | kTruths | kPredicate,
};

/// `id` ends in an underscore if the op's name is a keyword of C++.
constexpr OpDef declare(std::string_view id, int operands, unsigned traits) {
  OpDef def{.name = id.substr(0, id.size() - id.ends_with('_')),
            .traits = OpDef::kElementwise | OpDef::kAnyResult,
            .min_operands = operands,
            .max_operands = operands};
  if (traits & kCommutes) def.traits |= OpDef::kCommutative;
  if (traits & kFuses) def.traits |= OpDef::kActivation;
  if (operands != 2) return def;
  def.min_operands = 1;  // `scalar` may stand for the second
  std::ranges::copy(std::initializer_list<AttributeKey>{attr::scalar, attr::activation, attr::ties_to_even},
                    def.attributes);
  return def;
}

}  // namespace tessel::formula_table
