#include "compiler/cpu/lower.h"

#include <algorithm>
#include <ranges>

#include "compiler/cpu/four_bit.h"
#include "compiler/cpu/processor.h"
#include "compiler/cpu/steps.h"
#include "compiler/ir/constants.h"

namespace tessel::cpu {
namespace {

/// Folding has left these as ops, since unpacking makes more than it reads.
void fold_four_bit_weights(Function& function) {
  ConstantFinder constants;
  for (Op* op : function.all_ops()) {
    if (!op->is(ops::matmul) || !is_kernel_product(*op) || op->operand(1).weight()) continue;
    if (const Weight weight = constants.find(op->operand(1)); weight && as_four_bit(weight))
      op->set_operand(1, Builder(*op).constant(weight));
  }
}

/// Heads become views. A product that makes them writes one head after the other, as attention reads them.
void open_split_heads(Op& op, const ChainFinder& chains, const WeightPacker& packer) {
  const Value x = op.operand(0);
  const int64_t batch = x.dim(0), tokens = x.dim(1), size = op.result().dim(3), heads = x.dim(2) / size;
  const auto chain = x.op() && x.only_user() ? chains.ending_in(*x.op()) : std::nullopt;
  const bool by_product = chain && chain->product && tokens > 1 && size % packer.panel() == 0;
  const Value written = by_product ? tile_product(*chain, packer, size) : x;
  const Builder builder(op);
  const Value all = by_product ? swap_axes(reshape(written, {heads, batch, tokens, size}), 0, 1)
                               : swap_axes(reshape(written, {batch, tokens, heads, size}), 1, 2);
  for (int64_t first = 0; Value part : op.results()) {
    part.replace_uses_with(slice(all, 1, first, part.dim(1)));
    first += part.dim(1);
  }
}

Value open_concat_heads(Op& op) {
  return cast(reshape(swap_axes(op.operand(0), 1, 2), op.result().shape()), op.result().dtype());
}

/// A view that is still read, by something that cannot look through it.
Value materialize(Op& view) {
  const Value result = view.result();
  if (view.is(ops::reshape) || result.elements() == 0) return {};
  const Access access = Access::of(result);
  if (access.is_dense() && access.source.elements() == result.elements()) {
    const Builder builder(view);
    return reshape(access.source, result.shape());
  }
  return suits_kernels(result.type()) ? tile_chain({.space = result.shape(), .leaves = {result}, .result = result})
                                      : Value();
}

Value tile(Op& op, const ChainFinder& chains, const WeightPacker& packer) {
  if (is_view(op)) return materialize(op);
  if (op.is(ops::gather)) return tile_gather(op, packer);
  if (op.is(ops::pad)) return tile_pad(op);
  const std::optional<Chain> chain = chains.ending_in(op);
  if (!chain) return {};
  return chain->product ? tile_product(*chain, packer) : tile_chain(*chain);
}

/// Goes backwards, so that an op is tiled only if the kernels after it have not taken it in.
void tile_block(const Block& block, const ChainFinder& chains, const WeightPacker& packer) {
  const auto is_unused = [](const Op& op) {
    return !op.is(ops::for_) && !op.results().empty() &&
           std::ranges::all_of(op.results(), [](Value result) { return result.users().empty(); });
  };
  const std::vector<Op*> ops = block.ops();
  for (Op* op : ops | std::views::reverse) {
    if (op->is(ops::for_)) tile_block(*op->body, chains, packer);
    if (const Value tiled = is_unused(*op) || op->body ? Value() : tile(*op, chains, packer))
      op->result().replace_uses_with(tiled);
    if (is_unused(*op)) op->erase();
  }
}

void lower(Function& function, const InstructionSet& set, const WeightPacker& packer) {
  fold_four_bit_weights(function);
  move_channels_last(function);
  if (!packer.narrows()) use_winograd(function);  // it would magnify the rounding of its weights
  rewrite(function, window_rules());
  rewrite(function, formula_rules());

  const ChainFinder before_heads(function);
  for (Op* op : function.all_ops())
    if (op->is(ops::split_heads) && op->result().elements() > 0 && !op->attrs.has(attr::dtype))
      open_split_heads(*op, before_heads, packer);
  remove_dead_ops(function);
  tile_attention(function, set);
  decompose_attention(function);
  rewrite(function, {{"open-concat-heads", ops::concat_heads, open_concat_heads}});

  tile_block(function.body(), ChainFinder(function), packer);
  rewrite(function, {});
}

}  // namespace

void lower(Module& module) {
  const std::optional<Processor> processor =
      module.options.weights.empty() ? find_processor(module.options.cpu) : require_processor(module.options.cpu);
  if (!processor) return;
  if (module.options.cpu.empty()) module.options.cpu = processor->set->name;
  const WeightPacker packer(module, *processor->set);
  for (Function& function : module.entries) lower(function, *processor->set, packer);
}

void tile_attention_pass(Module& module, Remarks&) {
  for (Function& function : module.entries) tile_attention(function, *require_processor(module.options.cpu).set);
}

void decompose_attention_pass(Module& module, Remarks&) {
  for (Function& function : module.entries) decompose_attention(function);
}

}  // namespace tessel::cpu
