#pragma once

#include "compiler/tenstorrent/layout/candidates.h"

namespace tessel::search {

/// For each product that may read a weight sharded across the DRAM banks, the operand layouts that the search may
/// choose between. Only those of the weight and the bias differ.
using WeightLayouts = std::unordered_map<const Op*, std::vector<Layouts>>;

/// The operand layouts of a product whose weight and bias are sharded across the DRAM banks.
Layouts with_dram_sharded_weight(const Op& op, const Device& device);

/// The search chooses the layout of a weight with one reader. A shared weight is stored once, so its layout is decided
/// here: the one that is faster for all its readers together.
WeightLayouts weight_layouts(const Module& module, Candidates& candidates);

}  // namespace tessel::search
