#include "compiler/passes/fuse.h"

#include "compiler/passes/attention/attention.h"
#include "compiler/passes/fuse/rules.h"
#include "compiler/passes/simplify.h"

namespace tessel {

void fuse(Module& module, Remarks& remarks) {
  for (Function& function : module.entries) {
    // Attention is found among plain products, and takes its scale before a linear layer can.
    rewrite(function, with_simplification(
                          {activation_rules(), norm_rules(), rotary_rules(), softmax_rules(), split_cache_rules()}));
    const std::vector<NearMiss> refusals = recognize_attention(function);
    rewrite(function, with_simplification({attention_operand_rules(), outer_product_rules()}));
    rewrite(function, with_simplification({attention_operand_rules(), layer_rules(), head_rules()}));
    merge_projections(function);
    rewrite(function, with_simplification({layer_rules()}));
    analyze_masks(function, module.options.kv_cache > 0);
    rewrite(function, with_simplification({attention_operand_rules()}));
    explain_attention(function, refusals, remarks);
  }
}

}  // namespace tessel
