#include "compiler/tenstorrent/lower/lower.h"

#include "compiler/passes/simplify.h"
#include "compiler/tenstorrent/lower/steps.h"

namespace tessel {
namespace {

/// Beyond this, a constant that is mostly repetition, such as a triangle, is built on the device instead of stored.
constexpr int64_t kMaxExpandedElements = int64_t{1} << 20;

/// Unlike `simplify`, this also folds what expands: nothing later needs to see how a mask or a table was made.
Value fold_constant(Op& op) {
  if (!semantics(op.def).run || op.has(OpDef::kStateful) || op.results().size() != 1 || op.attrs.has(attr::source))
    return {};
  std::vector<Weight> operands;
  int64_t stored = 0;
  for (Value operand : op.operands()) {
    if (operand && !operand.weight()) return {};
    operands.push_back(operand ? operand.weight() : nullptr);
    if (operand) stored += operand.elements();
  }
  if (op.result().elements() > std::max(kMaxExpandedElements, 4 * stored)) return {};
  return Builder::of(op.result()).constant(computed_weight(op, std::move(operands)));
}

void lower_for_device(Function& function, const Device& device, const Precision& precision, Remarks& remarks) {
  Rules rules;
  for (const Rules& group : {window_rules(), stem_rules(), window_piece_rules(device), gather_rules(), formula_rules()})
    rules.append_range(group);

  take_off_offsets(function);
  const std::unordered_set<const Op*> exact_attention = spell_out_layers(function, precision);
  lower_attention(function, exact_attention, precision.attention, device, remarks);
  if (!exact_attention.empty()) spell_out_layers(function, precision);  // for their softmaxes
  rewrite(function, rules);
  make_channels_last(function);
  simplify_function(function);
  // Simplifying drops some of what TTNN needs spelled out, such as broadcasts.
  rules.insert(rules.begin(), {"fold-constant", {}, fold_constant});
  rewrite(function, rules);
  select_embeddings(function, precision);
  drop_needless_checks(function);
  clamp_compared_integers(function);
  rules.append_range(long_row_rules(device));
  rewrite(function, rules);
  place(function, device, precision, remarks);
}

}  // namespace

void lower(Module& module, Remarks& remarks) {
  const Device device = find_device(module.options.target, module.options.device);
  const Precision precision = choose_precision(module.options, device);
  if (precision.fidelity > precision.highest)
    remarks.emplace_back(
        "products run at hifi3, as Wormhole has a fault at hifi4 with f32 sums; --sums bf16 avoids it");
  suit_one_row_layers(module);
  if (module.options.kv_cache > 0) place_caches(module.states, precision.attention);
  for (Function& function : module.entries) {
    if (module.options.kv_cache > 0) lower_caches(function, module.states, device);
    lower_for_device(function, device, precision, remarks);
  }
}

}  // namespace tessel
