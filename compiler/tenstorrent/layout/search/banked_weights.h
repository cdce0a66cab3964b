#pragma once

#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel::search {

/// For products that may read their weight cut over the DRAM banks: the layouts left open to the weight and the bias,
/// as lists of all the operands' layouts.
using WeightLayouts = std::unordered_map<const Op*, std::vector<Layouts>>;

/// The operand layouts of a product whose weight is cut over the DRAM banks.
Layouts with_banked_weight(const Op& op, const Device& device);

/// A weight with one reader is left to the search. One that several share is stored once, so it is settled here, in
/// the layout that is faster for all of them together.
WeightLayouts weight_layouts(const Module& module, Candidates& candidates);

}  // namespace tessel::search
