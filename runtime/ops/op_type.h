#pragma once

// How an op is declared. catalog.h has the declarations.

#include <array>
#include <span>

#include "runtime/core/attributes.h"
#include "runtime/core/type.h"

namespace tessel {

struct OpCall;

/// One entry for each operand, null where an optional one is absent. Never shorter than `OpDef::max_operands`, unless
/// the op is variadic.
using OperandTypes = std::span<const TensorType* const>;
using Types = std::vector<TensorType>;

/// An op's name, traits and attributes. Its own struct derives from this one and adds the operands as members.
struct OpDef {
  enum Trait : uint16_t {
    kElementwise = 1 << 0,  // operands broadcast together, and each result element depends on one element of each
    kCommutative = 1 << 1,
    kActivation = 1 << 2,  // a layer may take it in
    kView = 1 << 3,        // the result is the first operand's data, unchanged
    kStateful = 1 << 4,    // reads or writes state: never folded or merged
    kMovesData = 1 << 5,   // the elements of its operands are only rearranged, repeated or padded
    kReduction = 1 << 6,   // over `axes`
    kMultiplies = 1 << 7,  // sums up products of its first operands
    kPool = 1 << 8,
    kIndexed = 1 << 9,  // its second operand says where in the first it reads or writes
    // `lower` brings these in, for one target each:
    kDeviceOnly = 1 << 10,
    kCpuOnly = 1 << 11,
    // Callers may hand a kernel results of any dtype. The registry converts them, so that the kernel sees the dtypes
    // of its type rule, unless the op has one of these:
    kWide = 1 << 12,       // its operands and results are all f32, f64, i64 or u64, and the floats all alike
    kAnyResult = 1 << 13,  // it converts for itself
  };
  static constexpr int kVariadic = -1;

  /// The position of an operand. Members of these types count themselves as they are constructed.
  struct Optional {
    constexpr explicit Optional(OpDef* op) : index(op->max_operands++) {}
    constexpr operator size_t() const { return index; }  // NOLINT(google-explicit-constructor)
    size_t index;
  };
  struct Required : Optional {
    constexpr explicit Required(OpDef* op) : Optional(op) { op->min_operands = op->max_operands; }
  };
  /// Any number of further operands.
  struct Rest {
    constexpr explicit Rest(OpDef* op) { op->max_operands = kVariadic; }
  };

  std::string_view name;
  unsigned traits = 0;
  /// Every op may also have `dtype`.
  AttributeKey attributes[10]{};
  /// Only for an op that the runtime does not know, since only a code generator gives it meaning.
  Types (*type_rule)(const OpCall&, OperandTypes) = nullptr;
  int min_operands = 0;
  int max_operands = 0;

  constexpr bool has(Trait trait) const { return (traits & trait) != 0; }
};

/// Which op something is: a handle to one of the declarations. A default one stands for no op.
class OpType {
 public:
  constexpr OpType() = default;
  constexpr OpType(const OpDef& def) : def_(&def) {}  // NOLINT(google-explicit-constructor)
  OpType(const OpDef&&) = delete;

  constexpr explicit operator bool() const { return def_ != nullptr; }
  constexpr const OpDef* operator->() const { return def_; }
  friend constexpr bool operator==(OpType a, OpType b) { return a.def_ == b.def_; }
  friend std::strong_ordering operator<=>(OpType a, OpType b) { return format_as(a) <=> format_as(b); }
  friend std::string_view format_as(OpType type) { return type ? type->name : ""; }

  /// Whether it is any of these.
  constexpr bool is(const auto&... types) const { return ((*this == types) || ...); }

 private:
  const OpDef* def_ = nullptr;
};

using OpTypes = std::initializer_list<OpType>;

}  // namespace tessel

template <>
struct std::hash<tessel::OpType> {
  size_t operator()(tessel::OpType type) const { return std::hash<const void*>()(type.operator->()); }
};
