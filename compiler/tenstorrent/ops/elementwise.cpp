// Each row of runtime/ops/elementwise_table.h that names a TTNN function is a device op.

#include "compiler/tenstorrent/ops/records.h"
#include "runtime/kernels/formula.h"

namespace tessel::rules {
namespace {

Verdict elementwise(const DeviceCall& call) {
  const TensorType& result = call.out();
  for (const TensorType* operand : call.operands)
    if (operand && operand->layout.sharded() && operand->shape != result.shape)
      return refuse("an operand that is broadcast is interleaved");
  const auto is_vector = [](const TensorType* x) { return x && x->rank() == 1 && x->elements() > 1; };
  if (call.op.is(ops::where) && result.rank() > 1 && std::ranges::any_of(call.operands, is_vector))
    return refuse("`where` repeats a row only if it has two axes");
  if (is_block_float(result) && result.rank() > 0 && result.dim(-1) % kBlockFloatGroup != 0)
    return refuse("block floats would share an exponent with what the op makes of the padding");
  const auto differs = [&](const TensorType* x) { return x && x->dtype != call.in().dtype; };
  if (!find_device_op(call.op.def)->converts && std::ranges::any_of(call.operands, differs))
    return refuse("only `add`, `sub` and `mul` mix dtypes");
  if (call.op.is(ops::pow) && call.operand(1) && !is_float(result.dtype))
    return refuse("an integer's exponent is a scalar");
  // Two tiles for each tensor, and up to two more for each operand that is broadcast or converted first.
  const int64_t operands = std::ranges::count_if(call.operands, std::identity()) + call.op.attrs.has(attr::scalar);
  const bool is_logic = call.op.is(ops::and_, ops::or_, ops::xor_);  // these first compare with zero
  if (is_logic && call.op.attrs.has(attr::scalar) && !all_in_dram(call))
    return refuse("a logical op with a scalar makes a copy, which belongs in DRAM");
  return needs((4 * operands + (is_logic ? 8 : 2)) * widest_tile(call));
}

Verdict cast(const DeviceCall& call) {
  const Layout &from = call.in().layout, &to = call.out().layout;
  if (from.page != to.page) return refuse("a cast keeps the page layout");
  if ((from.sharded() || to.sharded()) && from != to) return refuse("a cast keeps the shards");
  return needs(2 * (tile_of(call.in()) + tile_of(call.out())));
}

/// An op needs one only if it differs from the rest, which are a plain call and take integers if they have two
/// operands.
struct Exception {
  OpType op;
  Integers integers;
  std::string_view call{}, as_activation{};
};

// clang-format off
constexpr Exception kExceptions[] = {
    {ops::add,        Integers::MayWrap, "ttnn.add({0}, {second}, dtype={dtype}, activations={activations}, fast_and_approximate_mode={fast}, {memory})"},
    {ops::sub,        Integers::MayWrap, "ttnn.subtract({0}, {second}, dtype={dtype}, fast_and_approximate_mode={fast}, {memory})"},
    {ops::mul,        Integers::MayWrap, "ttnn.multiply({0}, {second}, dtype={dtype}, {memory})"},
    {ops::div,        Integers::Yes, "ttnn.divide({0}, {second}, rounding_mode={rounding}, {memory})"},
    {ops::where,      Integers::Yes, "ttnn.where({0}, {1}, {2}, {memory})"},
    {ops::erf,        Integers::No, "ttnn.erf({0}, fast_and_approximate_mode=False, {memory})"},
    {ops::gelu_tanh,  Integers::No, "ttnn.gelu({0}, variant=ttnn.GeluVariant.Tanh, {memory})", "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU_TANH)"},
    {ops::neg,        Integers::MayWrap},
    {ops::abs,        Integers::MayWrap},
    {ops::relu,       Integers::Yes, {}, "ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)"},
    {ops::not_,       Integers::Yes},
    {ops::bit_not,    Integers::MayWrap},
    {ops::shift_left, Integers::MayWrap},
    {ops::pow,        Integers::No},
    {ops::relu6,      Integers::No, {}, "ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU6)"},
    {ops::gelu,       Integers::No, {}, "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 0.0)"},  // the parameter asks for an approximation
    {ops::gelu_fast,  Integers::No, {}, "ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 1.0)"},
    {ops::silu,       Integers::No, {}, "ttnn.UnaryWithParam(ttnn.UnaryOpType.SILU)"},
    {ops::sigmoid,    Integers::No, {}, "ttnn.UnaryWithParam(ttnn.UnaryOpType.SIGMOID, 4.0, 0.0)"},  // whole tiles, and no approximation
    {ops::tanh,       Integers::No, {}, "ttnn.UnaryWithParam(ttnn.UnaryOpType.TANH, 0.0)"},
};
// clang-format on

DeviceOp record_of(const Formula& formula) {
  const bool is_unary = formula.operands == 1;
  DeviceOp record{.op = formula.op,
                  .integers = is_unary ? Integers::No : Integers::Yes,
                  .converts = formula.op.is(ops::add, ops::sub, ops::mul),
                  .operands = Sharded,
                  .results = Sharded,
                  .legal = elementwise,
                  .cost = costs::elementwise};
  if (!formula.ttnn.empty())
    record.call = is_unary ? "ttnn.{function}({0}, {memory})" : "ttnn.{function}({0}, {second}, {memory})";
  if (const auto* own = std::ranges::find(kExceptions, formula.op, &Exception::op); own != std::end(kExceptions)) {
    record.integers = own->integers;
    record.as_activation = own->as_activation;
    if (!own->call.empty()) record.call = own->call;
  }
  if (!record.call.empty()) record.place = Placer::elementwise;
  return record;
}

}  // namespace

DeviceOps elementwise_ops() {
  DeviceOps all{
      {.op = ops::cast,
       .place = Placer::elementwise,
       .integers = Integers::Yes,
       .converts = true,
       .operands = Sharded,
       .results = Sharded,
       .pages = Pages::Either,
       .legal = cast,
       .cost = costs::elementwise,
       .call = "ttnn.typecast({0}, {dtype}, {memory})"},
  };
  for (const Formula& formula : all_formulas()) all.push_back(record_of(formula));
  return all;
}

}  // namespace tessel::rules
