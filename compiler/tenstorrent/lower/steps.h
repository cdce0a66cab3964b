#pragma once

// The steps of lowering for a device, in the order that they run. Tensors stay on the host until the last.

#include "compiler/ir/rewriter.h"
#include "compiler/pipeline.h"
#include "compiler/tenstorrent/lower/precision.h"

namespace tessel {

/// Gives the states of a generating program, which are its KV caches, their types on the device.
void place_caches(std::vector<State>& states, const ComputeConfig& attention);
/// Makes an entry read and write those.
void lower_caches(Function& function, const std::vector<State>& states, const Device& device);

/// A layer norm and a softmax give the same for any offset of their rows, so raw rows lose it before they are rounded.
void take_off_offsets(Function& function);

/// Turns the fused layers that must not round to bf16 into plain ops. It leaves attention, and returns those blocks.
std::unordered_set<const Op*> spell_out_layers(Function& function, const Precision& precision);

/// Gives each `sdpa` a form that TTNN takes, or decomposes it, and says which in `Function::attention`.
void lower_attention(Function& function, const std::unordered_set<const Op*>& exact, const ComputeConfig& compute,
                     const Device& device, Remarks& remarks);

/// Reduce convolutions and pools to the two-dimensional ones that TTNN has.
Rules window_rules();

/// Gives the large layers of a decoder's step a form that can read its weight from the DRAM banks.
void suit_one_row_layers(Module& module);

/// Give the first convolution of an image enough channels.
Rules stem_rules();

/// Cut those that do not fit in L1 into pieces. The device must outlive the rules.
Rules window_piece_rules(const Device& device);

/// Turns those into their device ops, and keeps the images between them channels-last.
void make_channels_last(Function& function);

/// Reduce indexing to `gather` and `gather_elements`.
Rules gather_rules();

/// Spell out other ops, and the cases of them, that TTNN lacks.
Rules formula_rules();
Value rotary_by_halves(const Op& op);
/// Replaces the keys and the values, and returns the queries.
Value split_heads_by_slices(const Op& op);

/// Turns each `gather` into an `embedding` or a `gather_elements`, whichever its dtype on the device allows.
void select_embeddings(Function& function, const Precision& precision);

/// Drops the checks of the indices that are sure to be in range.
void drop_needless_checks(Function& function);

/// A few 64-bit integers that are compared with many small ones, as in a one-hot encoding, are clamped first, so that
/// the device can compare them.
void clamp_compared_integers(Function& function);

/// Cut the data movement whose rows do not fit in L1 into runs of columns. The device must outlive the rules.
Rules long_row_rules(const Device& device);

/// Decides where each op runs, gives device tensors their dtypes and page layouts, and inserts the conversions.
void place(Function& function, const Device& device, const Precision& precision, Remarks& remarks);

/// Merge placed ops that one TTNN call does.
Rules device_fusion_rules();

}  // namespace tessel
