#pragma once

#include "compiler/ir/rewriter.h"

namespace tessel {

// One family of rules to a file. All of them may change rounding.
Rules activation_rules();
Rules norm_rules();
Rules rotary_rules();
Rules softmax_rules();
Rules outer_product_rules();
Rules layer_rules();
Rules head_rules();

/// Where an attention block's Q, K and V are projections of one tensor, makes them one product and a `split_heads`.
void merge_projections(Function& function);

}  // namespace tessel
