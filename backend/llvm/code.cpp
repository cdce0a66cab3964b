#include "backend/llvm/code.h"

#include <utility>

namespace tessel::codegen {
namespace {

thread_local LLVMValueRef function;
thread_local LLVMBuilderRef current_builder;

LLVMContextRef context() { return LLVMGetModuleContext(current_module()); }
LLVMBasicBlockRef new_block(const char* name) { return LLVMAppendBasicBlockInContext(context(), function, name); }
LLVMTypeRef with_lanes(LLVMTypeRef element, int64_t lanes) {
  return lanes == 1 ? element : LLVMVectorType(element, lanes);
}

void match(Num& a, Num& b) {
  if (!a.value) a = a.like(b);
  b = b.like(a);
  a = a.like(b);
}

Num binary(LLVMOpcode on_floats, LLVMOpcode on_integers, Num a, Num b) {
  match(a, b);
  return LLVMBuildBinOp(builder(), a.is_float() ? on_floats : on_integers, a.value, b.value, "");
}

Num compare(LLVMRealPredicate on_floats, LLVMIntPredicate on_integers, Num a, Num b) {
  match(a, b);
  return a.is_float() ? LLVMBuildFCmp(builder(), on_floats, a.value, b.value, "")
                      : LLVMBuildICmp(builder(), on_integers, a.value, b.value, "");
}

}  // namespace

Insertion::Insertion(LLVMValueRef into) {
  function = into;
  current_builder = LLVMCreateBuilderInContext(context());
  LLVMPositionBuilderAtEnd(builder(), new_block("entry"));
}

Insertion::~Insertion() { LLVMDisposeBuilder(builder()); }

LLVMBuilderRef builder() { return current_builder; }
LLVMModuleRef current_module() { return LLVMGetGlobalParent(function); }
LLVMTypeRef float_type() { return LLVMFloatTypeInContext(context()); }
LLVMTypeRef integer_type(int64_t bits) { return LLVMIntTypeInContext(context(), bits); }
LLVMTypeRef pointer_type() { return LLVMPointerTypeInContext(context(), 0); }

Num::Num(int64_t plain) : value(LLVMConstInt(integer_type(64), plain, true)) {}

LLVMTypeRef Num::element_type() const {
  return lanes() == 1 ? LLVMTypeOf(value) : LLVMGetElementType(LLVMTypeOf(value));
}

int64_t Num::lanes() const {
  return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind ? LLVMGetVectorSize(LLVMTypeOf(value)) : 1;
}

Num Num::like(Num other) const { return splat(value ? *this : constant(other.element_type(), number), other.lanes()); }

Num constant(LLVMTypeRef type, double number) {
  return type == float_type() ? LLVMConstReal(type, number)
                              : LLVMConstInt(type, static_cast<int64_t>(number), number < 0);
}

Num splat(Num scalar, int64_t lanes) {
  if (lanes == 1 || scalar.lanes() > 1) return scalar;
  const Num one = LLVMBuildInsertElement(builder(), LLVMGetPoison(LLVMVectorType(scalar.element_type(), lanes)),
                                         scalar.value, Num(int64_t{0}).value, "");
  return shuffle_lanes(one, one, Ints(lanes));
}

Num shuffle_lanes(Num a, Num b, const Ints& lanes) {
  std::vector<LLVMValueRef> mask;
  for (const int64_t lane : lanes) mask.push_back(LLVMConstInt(integer_type(32), lane, false));
  return LLVMBuildShuffleVector(builder(), a.value, b.value, LLVMConstVector(mask.data(), mask.size()), "");
}

Num convert(LLVMOpcode opcode, Num x, LLVMTypeRef element) {
  return LLVMBuildCast(builder(), opcode, x.value, with_lanes(element, x.lanes()), "");
}

Num intrinsic(std::string_view name, const Nums& operands, size_t overload) {
  std::vector<LLVMValueRef> values;
  for (const Num& operand : operands) values.push_back(operand.value);
  LLVMTypeRef type = LLVMTypeOf(values[overload]);
  LLVMValueRef callee =
      LLVMGetIntrinsicDeclaration(current_module(), LLVMLookupIntrinsicID(name.data(), name.size()), &type, 1);
  return LLVMBuildCall2(builder(), LLVMGlobalGetValueType(callee), callee, values.data(), values.size(), "");
}

Num operator+(Num a, Num b) { return binary(LLVMFAdd, LLVMAdd, a, b); }
Num operator-(Num a, Num b) { return binary(LLVMFSub, LLVMSub, a, b); }
Num operator*(Num a, Num b) { return binary(LLVMFMul, LLVMMul, a, b); }
Num operator/(Num a, Num b) { return binary(LLVMFDiv, LLVMSDiv, a, b); }
Num operator%(Num a, Num b) { return binary(LLVMFRem, LLVMSRem, a, b); }
Num operator&(Num a, Num b) { return binary(LLVMAnd, LLVMAnd, a, b); }
Num operator|(Num a, Num b) { return binary(LLVMOr, LLVMOr, a, b); }
Num operator^(Num a, Num b) { return binary(LLVMXor, LLVMXor, a, b); }
Num operator<<(Num a, Num b) { return binary(LLVMShl, LLVMShl, a, b); }
Num operator>>(Num a, Num b) { return binary(LLVMLShr, LLVMLShr, a, b); }
Num operator-(Num x) { return x.is_float() ? Num(LLVMBuildFNeg(builder(), x.value, "")) : 0 - x; }
Num operator==(Num a, Num b) { return compare(LLVMRealOEQ, LLVMIntEQ, a, b); }
Num operator!=(Num a, Num b) { return compare(LLVMRealUNE, LLVMIntNE, a, b); }
Num operator<(Num a, Num b) { return compare(LLVMRealOLT, LLVMIntSLT, a, b); }
Num operator<=(Num a, Num b) { return compare(LLVMRealOLE, LLVMIntSLE, a, b); }

Num select(Num condition, Num a, Num b) {
  match(a, b);
  return LLVMBuildSelect(builder(), condition.value, splat(a, condition.lanes()).value,
                         splat(b, condition.lanes()).value, "");
}

Num fma(Num a, Num b, Num c) {
  match(a, b);
  return intrinsic("llvm.fma", {a, b, c.like(a)});
}

Num advance(Num pointer, Num bytes) {
  return LLVMBuildGEP2(builder(), integer_type(8), pointer.value, &bytes.value, 1, "");
}

Num load(Num pointer, LLVMTypeRef element, int64_t lanes) {
  LLVMValueRef loaded = LLVMBuildLoad2(builder(), with_lanes(element, lanes), pointer.value, "");
  LLVMSetAlignment(loaded, 1);
  return loaded;
}

void store(Num pointer, Num x) {
  LLVMValueRef stored = LLVMBuildStore(builder(), x.value, pointer.value);
  LLVMSetAlignment(stored, 1);
  LLVMSetVolatile(stored, true);  // or a select in place becomes a masked store, which some processors take ages over
}

Nums loop(Num count, const Nums& initial, const std::function<Nums(Num, const Nums&)>& body) {
  const Num zero = int64_t{0};
  const bool known = LLVMIsAConstantInt(count.value) != nullptr;
  if (const int64_t times = known ? LLVMConstIntGetSExtValue(count.value) : 2; times <= 1)
    return times == 1 ? body(zero, initial) : initial;

  LLVMBasicBlockRef before = LLVMGetInsertBlock(builder()), head = new_block("loop"), after = new_block("done");
  if (known)
    LLVMBuildBr(builder(), head);
  else
    LLVMBuildCondBr(builder(), (count > 0).value, head, after);
  const auto phi = [&](Num first) {
    LLVMValueRef node = LLVMBuildPhi(builder(), LLVMTypeOf(first.value), "");
    LLVMAddIncoming(node, &first.value, &before, 1);
    return Num(node);
  };
  LLVMPositionBuilderAtEnd(builder(), head);
  const Num counter = phi(zero);
  Nums carried;
  for (const Num& first : initial) carried.push_back(phi(first));

  Nums last = body(counter, carried);
  Num next = LLVMBuildNSWAdd(builder(), counter.value, Num(int64_t{1}).value, "");
  LLVMBasicBlockRef latch = LLVMGetInsertBlock(builder());
  LLVMBuildCondBr(builder(), (next != count).value, head, after);
  LLVMAddIncoming(counter.value, &next.value, &latch, 1);
  LLVMMoveBasicBlockAfter(after, latch);
  LLVMPositionBuilderAtEnd(builder(), after);
  for (size_t i = 0; i < last.size(); ++i) {
    LLVMAddIncoming(carried[i].value, &last[i].value, &latch, 1);
    if (known) continue;
    const Num merged = phi(initial[i]);
    LLVMAddIncoming(merged.value, &last[i].value, &latch, 1);
    last[i] = merged;
  }
  return last;
}

void leave_unless(Num condition, const std::function<void()>& before_leaving) {
  LLVMBasicBlockRef leave = new_block("leave"), stay = new_block("stay");
  LLVMBuildCondBr(builder(), condition.value, stay, leave);
  LLVMPositionBuilderAtEnd(builder(), leave);
  before_leaving();
  LLVMBuildRet(builder(), constant(integer_type(8), 0).value);
  LLVMPositionBuilderAtEnd(builder(), stay);
}

}  // namespace tessel::codegen
