#pragma once

// LLVM IR as C++ expressions. This folder uses LLVM's C interface, whose headers take no time to compile.

#include <llvm-c/Core.h>

#include <functional>
#include <vector>

#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"

namespace tessel::codegen {

/// While it lives, the thread's instructions go to the end of `function`.
class Insertion {
 public:
  explicit Insertion(LLVMValueRef function);
  Insertion(const Insertion&) = delete;
  Insertion& operator=(const Insertion&) = delete;
  ~Insertion();
};

LLVMBuilderRef builder();
LLVMModuleRef current_module();
LLVMTypeRef float_type();
LLVMTypeRef integer_type(int64_t bits);
LLVMTypeRef pointer_type();

/// A scalar or a vector in registers: f32, an integer, a truth value or a pointer. A plain number takes the type of
/// the value beside it, and a scalar is repeated to match a vector.
struct Num {
  Num() = default;
  Num(LLVMValueRef made) : value(made) {}
  Num(double plain) : number(plain) {}
  Num(int plain) : number(plain) {}
  Num(int64_t plain);  // an i64

  LLVMTypeRef element_type() const;
  int64_t lanes() const;
  bool is_float() const { return element_type() == float_type(); }
  /// With the type and the lanes of `other`.
  Num like(Num other) const;

  LLVMValueRef value = nullptr;
  double number = 0;
};
using Nums = std::vector<Num>;

Num constant(LLVMTypeRef type, double number);
Num splat(Num scalar, int64_t lanes);
/// Lanes are numbered through `a`, then `b`.
Num shuffle_lanes(Num a, Num b, const Ints& lanes);
/// The cast `opcode` of each lane.
Num convert(LLVMOpcode opcode, Num x, LLVMTypeRef element);
/// `overload` is the value whose type picks the variant; by default the first operand.
Num intrinsic(std::string_view name, const Nums& operands, size_t overload = 0);

Num operator+(Num a, Num b);
Num operator-(Num a, Num b);
Num operator*(Num a, Num b);
Num operator/(Num a, Num b);
Num operator%(Num a, Num b);
Num operator&(Num a, Num b);
Num operator|(Num a, Num b);
Num operator^(Num a, Num b);
Num operator<<(Num a, Num b);
Num operator>>(Num a, Num b);
Num operator-(Num x);
Num operator==(Num a, Num b);
Num operator!=(Num a, Num b);
Num operator<(Num a, Num b);
Num operator<=(Num a, Num b);
inline Num operator>(Num a, Num b) { return b < a; }
inline Num operator>=(Num a, Num b) { return b <= a; }
Num select(Num condition, Num a, Num b);
/// `a * b + c`, rounded once.
Num fma(Num a, Num b, Num c);

Num advance(Num pointer, Num bytes);
/// `lanes` elements that follow each other in memory; one is a scalar.
Num load(Num pointer, LLVMTypeRef element, int64_t lanes = 1);
void store(Num pointer, Num x);

/// Runs `body` on an i64 counter and the carried values, `count` times, and returns their last values.
Nums loop(Num count, const Nums& initial, const std::function<Nums(Num, const Nums&)>& body);
/// Returns false from the function unless `condition` holds, after what `before_leaving` emits.
void leave_unless(Num condition, const std::function<void()>& before_leaving);

}  // namespace tessel::codegen
