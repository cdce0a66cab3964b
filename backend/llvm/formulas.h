#pragma once

// Elementwise ops and conversions. Registers hold floats as f32, bools as i1, and integers as i32 or i64.

#include "backend/llvm/code.h"
#include "runtime/ops/op.h"

namespace tessel::codegen {

/// An op with the trait `kElementwise`, rounded to `result`.
Num apply_elementwise(const OpCall& op, Nums operands, DType result);

LLVMTypeRef register_type(DType dtype);
LLVMTypeRef memory_type(DType dtype);
Num from_memory(Num stored, DType dtype);
Num to_memory(Num x, DType dtype);

}  // namespace tessel::codegen
