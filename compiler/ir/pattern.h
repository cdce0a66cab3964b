#pragma once

// Rules written as equations: `equation("square", op(ops::pow, x, 2), x * x)`.

#include "compiler/ir/rewriter.h"

namespace tessel {

/// A tree of ops over variables and numbers. A number stands for a constant whose elements all equal it.
class Pattern {
 public:
  static constexpr size_t kVariables = 8;

  Pattern(double number) : number_(number) {}  // NOLINT(google-explicit-constructor): lets rules say `x * 1`
  Pattern(OpType type, std::vector<Pattern> operands) : op_(type), operands_(std::move(operands)) {}
  /// Matches any value, and the same one wherever it recurs.
  static Pattern variable(size_t slot);
  /// Matches what `pattern` does, and binds this variable to it.
  Pattern is(Pattern pattern) const;

 private:
  friend class Match;
  friend Rule rule(std::string_view, const Pattern&, std::function<Value(const class Match&)>);

  OpType op_;
  std::vector<Pattern> operands_;
  std::optional<double> number_;
  std::optional<size_t> slot_;
};

template <class... Operands>
Pattern op(OpType type, const Operands&... operands) {
  return {type, {Pattern(operands)...}};
}

inline Pattern operator+(const Pattern& a, const Pattern& b) { return op(ops::add, a, b); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return op(ops::sub, a, b); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return op(ops::mul, a, b); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return op(ops::div, a, b); }

/// One way in which a pattern fits a value.
class Match {
 public:
  /// Tries both orders of commutative ops, until `accept` returns a value, and returns that.
  static Value find(const Pattern& pattern, Value root, const std::function<Value(const Match&)>& accept);

  Value root() const { return root_; }
  Value operator[](const Pattern& variable) const { return bound_[variable.slot_.value_or(0)]; }
  /// Builds the pattern over the bound values. Its numbers get the root's dtype.
  Value build(const Pattern& pattern) const;

 private:
  bool fits(const Pattern& pattern, Value value, const std::function<bool()>& rest);
  bool operands_fit(const Pattern& pattern, const Values& values, size_t from, const std::function<bool()>& rest);

  Value root_;
  std::array<Value, Pattern::kVariables> bound_;
};

/// Where `before` fits, replaces it by what `after` returns, if anything, broadcast to the old shape.
Rule rule(std::string_view name, const Pattern& before, std::function<Value(const Match&)> after);

/// Fires where both sides have the same dtype.
Rule equation(std::string_view name, const Pattern& before, const Pattern& after);

}  // namespace tessel
