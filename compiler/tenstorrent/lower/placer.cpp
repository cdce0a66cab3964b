#include "compiler/tenstorrent/lower/placer.h"

#include <cmath>

#include "compiler/ir/constants.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/ops/call_types.h"

namespace tessel {
namespace {

/// Whether tiles would be mostly padding, as for an image with three channels.
bool wastes_tiles(Value x) { return x.elements() > kTile * kTile && elements_in_tiles(x) > 2 * x.elements(); }

/// Whether so much padding would be added that two changes of the page layout cost less.
bool swells_in_tiles(Value x, Value result) {
  constexpr int64_t kLarge = 1 << 22;
  return elements_in_tiles(result) > std::max(kLarge, 4 * elements_in_tiles(x)) && wastes_tiles(result);
}

/// TTNN untilizes a whole tensor for each slice that starts within a tile, so many such slices share one copy in rows.
bool is_sliced_often(Value x) {
  return std::ranges::count_if(x.users(), [&](const Op* user) {
           return user->is(ops::slice) && user->attrs[attr::axis] == x.rank() - 2 &&
                  user->attrs[attr::start] % kTile != 0;
         }) > 2;
}

/// Whether a reshape leaves each tile as it is.
bool keeps_tiles(Value x, Value result) {
  if (x.rank() < 2 || result.rank() < 2 || x.dim(-1) != result.dim(-1)) return false;
  return x.dim(-2) == result.dim(-2) || (x.dim(-2) % kTile == 0 && result.dim(-2) % kTile == 0);
}

double saturated(double value, DType dtype) {
  const Tensors results = evaluate({ops::saturate, {{attr::dtype, dtype}}}, {{Tensor::scalar(DType::F64, value)}});
  return results[0].reals()[0];
}

}  // namespace

Placer::Placer(const Block& block, const Ranges& ranges, const Exactness& exactness, const Device& device,
               const Precision& precision)
    : precision(precision),
      device_(device),
      ranges_(ranges),
      exact_(exactness.floats),
      compounding_(find_compounding_layers(block)) {}

DType Placer::common_dtype(std::span<const Value> values) const {
  bool floats = false, exact = true, integers = false;
  Value computed;
  for (Value x : values) {
    floats |= is_float(x.dtype());
    exact &= !is_float(x.dtype()) || exact_.contains(x);
    integers |= is_integer(x.dtype());
    if (!computed) computed = copies.computed(x);
  }
  if (floats) return exact ? DType::F32 : DType::BF16;
  if (integers) return DType::I32;
  return computed && computed.dtype() != DType::BFP8 ? computed.dtype() : DType::BF16;
}

DType Placer::dtype_of(const Op& op, std::span<const Value> operands) const {
  return exact_.contains(op.result()) ? DType::F32 : common_dtype(operands);
}

Page Placer::page_of(Value x, Value result) const {
  if (const Value copy = copies.computed(x)) return swells_in_tiles(x, result) ? Page::RowMajor : copy.layout().page;
  return wastes_tiles(x) || wastes_tiles(result) ? Page::RowMajor : Page::Tile;
}

bool Placer::fits(const Op& op) const { return judge_in_empty_l1(CallTypes(op).call(device_, op, op.config)).legal(); }

OpCall Placer::call_of(const Op& op, std::optional<ComputeConfig> compute) {
  return {op.def, op.attrs.without(attr::dtype), compute};
}

Op& Placer::build(const Op& op, const Values& operands, std::optional<ComputeConfig> compute) {
  return emit_on_device(call_of(op, compute), operands, operands[0].dtype());
}

Op& Placer::pool(Placer& placer, const Op& op) {
  return placer.window(call_of(op), {op.operand(0)}, placer.stays_bfp8(op.operand(0)) ? DType::BFP8 : DType::BF16);
}

/// Builds a convolution or a pool. It takes a narrow image from the host in rows, which tiles would pad, and any
/// image in the other page layout if only that fits.
Op& Placer::window(const OpCall& call, Values operands, DType result) {
  const Value x = operands[0];
  const bool narrow = !copies.computed(x) && x.dim(-1) < kTile;
  const Page preferred = narrow ? Page::RowMajor : page_of(x, x);
  operands[0] = stays_bfp8(x) ? activation(x) : copies.on_device(x, DType::BF16, preferred);
  Op* placed = &emit_on_device(call, operands, result);
  for (const Page page : {Page::Tile, Page::RowMajor}) {
    if (fits(*placed)) break;
    operands[0] = copies.on_device(x, DType::BF16, page);
    placed = &emit_on_device(call, operands, result);
  }
  return *placed;
}

Value Placer::indices(Value x, int64_t size, Page page, DType dtype) {
  return copies.as_indices(ranges_.indexes(x, size) ? x : copies.on_host(x), size, page, dtype);
}

Op& Placer::place_elementwise(const Op& op) {
  OpCall call = call_of(op);
  Values operands = op.operands();
  const DType dtype = dtype_of(op, std::span(operands).subspan(op.is(ops::where) ? 1 : 0));
  if (operands.size() == 2 && operands[0].shape() == op.result().shape())
    if (const std::optional<double> number = scalar_value(operands[1]); number && std::isfinite(*number)) {
      const double value = saturated(*number, dtype == DType::I32 ? dtype : DType::F32);
      call.attrs.set(dtype == DType::I32 ? Attribute(attr::scalar, std::llround(value))
                                         : Attribute(attr::scalar, value));
      operands.pop_back();
    }
  const bool takes_block_floats = is_float(op.result().dtype()) && dtype == DType::BF16 &&
                                  (op.operands().size() == 1 || op.is(ops::add, ops::sub, ops::mul));
  for (Value& x : operands) x = takes_block_floats ? activation(x) : copies.on_device(x, dtype);
  // The matrix engine rounds ties away from zero, so a chain of its sums grows.
  const bool all_bf16 = std::ranges::all_of(operands, [](Value x) { return x.dtype() == DType::BF16; });
  if (op.is(ops::add, ops::sub) && all_bf16 && precision.products.f32_accumulation)
    call.attrs.set({attr::ties_to_even, 1});
  return emit_on_device(call, operands, op.is(ops::cast) ? DType::I32 : operands[0].dtype());
}

Op& Placer::place_movement(const Op& op) {
  OpCall call = call_of(op);
  Values operands = op.operands();
  const bool keeps_blocks = op.is(ops::reshape) && is_bfp8(operands[0]) && keeps_tiles(operands[0], op.result());
  const DType dtype = keeps_blocks ? DType::BFP8 : dtype_of(op, operands);
  Page page = op.is(ops::reshape, ops::transpose) ? page_of(operands[0], op.result()) : Page::Tile;
  if (op.is(ops::broadcast) && copies.computed(operands[0]) && wastes_tiles(op.result()))
    page = copies.computed(operands[0]).layout().page;
  if (op.is(ops::slice) && is_sliced_often(operands[0])) page = Page::RowMajor;
  if (op.is(ops::pad)) {
    call.attrs.set({attr::value, saturated(op.attrs[attr::value], dtype)});
    if (op.attrs[attr::before] != 0 || op.result().rank() < 2) page = Page::RowMajor;
  }
  const auto build = [&](Page in) -> Op& {
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = copies.on_device(op.operand(i), dtype, in);
    return emit_on_device(call, operands, dtype, in);
  };
  Op& placed = build(page);
  return page == Page::Tile || op.is(ops::pad) || fits(placed) ? placed : build(Page::Tile);  // rows may be too long
}

Op& Placer::place_with_weights(const Op& op) {
  const Value x = op.operand(0), bias = op.operand(2);
  const DType reads = exact_.contains(op.result()) ? DType::F32 : is_bfp8(x) ? DType::BFP8 : DType::BF16;
  const LayerPrecision chosen = precision.of_layer(op, reads, compounding_.contains(&op));
  OpCall call = call_of(op, chosen.compute);
  Value weight = op.operand(1);
  if (weight.weight() && chosen.weight_scale != 1) {
    const OpCall scale{ops::mul, {{attr::scalar, chosen.weight_scale}, {attr::dtype, DType::F32}}};
    weight = Builder::of(weight).constant(computed_weight(scale, {weight.weight()}));
  }
  if (op.is(ops::linear)) {
    // LoFi products err by more than the device's table for GELU does.
    if (precision.fidelity == Fidelity::LoFi && op.attrs[attr::activation].is(ops::gelu, ops::gelu_tanh))
      call.attrs.set({attr::activation, ops::gelu_fast});
    const bool f32 = reads == DType::F32;
    const Value input = copies.on_device(x, reads);
    weight = weight.weight() || f32 ? copies.on_device(weight, chosen.weights) : activation(weight);
    return emit_on_device(call, {input, weight, bias && f32 ? copies.on_device(bias, reads) : bf16(bias)},
                          chosen.result);
  }
  call.attrs.set({attr::weights_dtype, chosen.weights});
  return window(call, {x, copies.on_host(weight, DType::BF16), copies.on_host(bias, DType::BF16)},
                x.dim(-1) % kBlockFloatGroup == 0 ? chosen.result : DType::BF16);
}

}  // namespace tessel
