#pragma once

// The ops on tiles that the body of a `kernel` is written with. Only the code generator gives them meaning.

#include "runtime/ops/op.h"

namespace tessel::attr {

inline constexpr Key<bool> transposed{"transposed"}, base_two{"base_two"};

}  // namespace tessel::attr

namespace tessel::cpu {

using TypeRule = Types(const OpCall&, OperandTypes);
TypeRule infer_load, infer_store, infer_dot, infer_check_index, infer_attend_block, infer_same;

}  // namespace tessel::cpu

namespace tessel::ops {

// clang-format off
struct Load        : OpDef { Required tensor{this}, offset{this}; };
struct Store       : OpDef { Required tensor{this}, offset{this}, tile{this}; };
struct Pack        : OpDef { Required tile{this}; Optional next{this}; };
struct Dot         : OpDef { Required a{this}, b{this}; Optional next{this}; };
struct AttendBlock : OpDef { Required q{this}, k{this}, v{this}, max{this}, sum{this}, values{this};
                             Optional visible{this}, bias{this}, keep{this}, next_k{this}, next_v{this}; };

inline constexpr Load        load         {{"load", kCpuOnly, {attr::shape, attr::strides}, cpu::infer_load}};
inline constexpr Store       store        {{"store", kCpuOnly, {attr::strides}, cpu::infer_store}};
inline constexpr Pack        pack         {{"pack", kCpuOnly, {}, cpu::infer_same}};
inline constexpr Dot         dot          {{"dot", kCpuOnly, {}, cpu::infer_dot}};
inline constexpr Unary       exp2         {{"exp2", kCpuOnly | kElementwise, {}, cpu::infer_same}};
inline constexpr Unary       check_index  {{"check_index", kCpuOnly, {attr::size}, cpu::infer_check_index}};
inline constexpr AttendBlock attend_block {{"attend_block", kCpuOnly, {attr::transposed, attr::base_two, attr::softcap}, cpu::infer_attend_block}};
// clang-format on

inline constexpr OpType kTileOps[] = {load, store, pack, dot, exp2, check_index, attend_block};

}  // namespace tessel::ops
