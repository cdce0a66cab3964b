#include "compiler/cpu/weights.h"

#include "runtime/core/error.h"

namespace tessel::cpu {
namespace {

bool is_transpose_of(const Weight& a, const Weight& b) {
  const auto* computation = std::get_if<Computation>(&a->content);
  return computation && computation->call.is("transpose") && computation->call.attrs.ints("perm") == Ints{1, 0} &&
         same_weight(computation->operands[0], b);
}

}  // namespace

WeightPacker::WeightPacker(const Module& module, const InstructionSet& set)
    : panel_(set.lanes * set.registers / 8), to_bf16_(module.options.weights == "bf16") {
  require(to_bf16_ || module.options.weights.empty(), "the cpu target cannot hold its weights as {}; choose bf16",
          module.options.weights);
  for (const Function& function : module.entries)
    for (const Op* op : function.all_ops())
      if (op->is("linear") && op->operand(1).weight()) matrices_.push_back(op->operand(1).weight());
}

Weight WeightPacker::pack(Weight matrices) const {
  if (to_bf16_ && matrices->type.dtype == DType::F32) matrices = lazily("cast", matrices, {{"dtype", DType::BF16}});
  return in_panels(std::move(matrices));
}

Weight WeightPacker::in_panels(Weight matrices) const {
  Shape shape = matrices->type.shape;
  const int64_t last = std::ssize(shape) - 1, columns = shape[last], padding = round_up(columns, panel_) - columns;

  if (padding > 0) matrices = lazily("pad", matrices, {{"axis", last}, {"before", 0}, {"after", padding}});
  shape.back() = ceil_div(columns, panel_);
  shape.push_back(panel_);
  Ints order = int_range(0, last + 2);
  std::swap(order[last - 1], order[last]);
  return lazily("transpose", lazily("reshape", matrices, {{"shape", shape}}), {{"perm", order}});
}

Weight WeightPacker::tied_to(const Weight& table) const {
  for (const Weight& matrix : matrices_)
    if (is_transpose_of(matrix, table) || is_transpose_of(table, matrix)) return matrix;
  return nullptr;
}

Weight lazily(std::string_view op, const Weight& weight, Attributes attrs) {
  return computed_weight({&op_def(op), std::move(attrs)}, {weight});
}

}  // namespace tessel::cpu
