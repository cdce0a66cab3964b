#pragma once

// The steps of lowering for `cpu`, in the order that lower.cpp takes them.

#include "compiler/cpu/chain.h"
#include "compiler/cpu/weights.h"
#include "compiler/ir/rewriter.h"

namespace tessel::cpu {

/// Moves the channels of images to the last axis, in convolutions, pools and the ops between them.
void move_channels_last(Function& function);
/// Turns 3x3 convolutions into batches of products between two kernels, where that saves time and no reader can tell.
void use_winograd(Function& function);
/// Spells pools and depthwise convolutions as formulas over views, and takes the padding out of other convolutions.
Rules window_rules();
/// Spells norms, softmax, rotary embedding and what follows a product as ops that chains are made of.
Rules formula_rules();

// Each of these builds a kernel before the last op that it stands for, and returns its result.

/// With a `head_size`, the columns are split into heads of that size, and the result is `[heads, rows, head_size]`.
Value tile_product(const Chain& chain, const WeightPacker& packer, int64_t head_size = 0);
/// A chain without a product. With no ops, it copies its one leaf.
Value tile_chain(const Chain& chain);
/// Absent if a kernel cannot do it.
Value tile_gather(Op& op, const WeightPacker& packer);
Value tile_pad(Op& op);

void tile_attention(Function& function, const InstructionSet& set);
void decompose_attention(Function& function);

}  // namespace tessel::cpu
