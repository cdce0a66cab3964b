// Rebuilds each op that the device runs on copies of its operands in the dtypes and page layouts that TTNN wants.

#include <cmath>

#include "compiler/ir/constants.h"
#include "compiler/tenstorrent/lower/copies.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/sites.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/ops/call_types.h"
#include "runtime/core/convert.h"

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

class Placer {
 public:
  Placer(const Block& block, const Ranges& ranges, const Exactness& exactness, const Device& device,
         const Precision& precision)
      : device_(device),
        precision_(precision),
        ranges_(ranges),
        exact_(exactness.floats),
        compounding_(find_compounding_layers(block)) {}

  void on_device(const Op& op) {
    if (changes_only_dtype(op)) return;
    if (op.has(OpDef::kStateful)) return state(op);
    const Op& placed = op.has(OpDef::kElementwise) ? elementwise(op) : moves_data(op) ? movement(op) : layer(op);
    for (size_t i = 0; i < op.results().size(); ++i) copies_.define(op.result(i), placed.result(i));
  }

  void read_on_host(Op& op) {
    for (const auto [reader, index] : reads_of(op)) reader->set_operand(index, copies_.on_host(reader->operand(index)));
  }

  /// Such a cast needs no op of its own: each user converts the source to what it wants.
  bool changes_only_dtype(const Op& op) {
    if (!op.is(ops::cast)) return false;
    const DType from = op.operand(0).dtype(), to = op.result().dtype();
    const bool keeps_values = is_float(to) || (!is_float(from) && ranges_.fits(op.operand(0), to));
    if (keeps_values) copies_.define_as(op.result(), op.operand(0));
    return keeps_values;
  }

 private:
  /// The one dtype for operands that must agree. A bool is 0 or 1 in whatever dtype it was computed in.
  DType common_dtype(std::span<const Value> operands) const {
    bool floats = false, exact = true, integers = false;
    Value computed;
    for (Value x : operands) {
      floats |= is_float(x.dtype());
      exact &= !is_float(x.dtype()) || exact_.contains(x);
      integers |= is_integer(x.dtype());
      if (!computed) computed = copies_.computed(x);
    }
    if (floats) return exact ? DType::F32 : DType::BF16;
    if (integers) return DType::I32;
    return computed && computed.dtype() != DType::BFP8 ? computed.dtype() : DType::BF16;
  }

  DType dtype_of(const Op& op, std::span<const Value> operands) const {
    return exact_.contains(op.result()) ? DType::F32 : common_dtype(operands);
  }

  bool is_bfp8(Value x) const { return copies_.computed(x) && copies_.computed(x).dtype() == DType::BFP8; }
  /// If the last columns share an exponent with padding, most readers take bf16, as they would make anything of that.
  bool stays_bfp8(Value x) const { return is_bfp8(x) && x.dim(-1) % kBlockFloatGroup == 0; }

  Value bf16(Value x) { return x ? copies_.on_device(x, DType::BF16) : x; }
  Value activation(Value x) { return stays_bfp8(x) ? copies_.on_device(x, DType::BFP8) : bf16(x); }

  Page page_of(Value x, Value result) const {
    if (const Value copy = copies_.computed(x)) return swells_in_tiles(x, result) ? Page::RowMajor : copy.layout().page;
    return wastes_tiles(x) || wastes_tiles(result) ? Page::RowMajor : Page::Tile;
  }

  bool fits(const Op& op) const { return judge_in_empty_l1(CallTypes(op).call(device_, op, op.config)).legal(); }

  /// Builds a convolution or a pool. It takes a narrow image from the host in rows, which tiles would pad, and any
  /// image in the other page layout if only that fits.
  Op& window(const OpCall& call, Values operands, DType result) {
    const Value x = operands[0];
    const bool narrow = !copies_.computed(x) && x.dim(-1) < kTile;
    const Page preferred = narrow ? Page::RowMajor : page_of(x, x);
    operands[0] = stays_bfp8(x) ? activation(x) : copies_.on_device(x, DType::BF16, preferred);
    Op* placed = &emit_on_device(call, operands, result);
    for (const Page page : {Page::Tile, Page::RowMajor}) {
      if (fits(*placed)) break;
      operands[0] = copies_.on_device(x, DType::BF16, page);
      placed = &emit_on_device(call, operands, result);
    }
    return *placed;
  }

  static OpCall call_of(const Op& op, std::optional<ComputeConfig> compute = {}) {
    OpCall call{op.def, op.attrs, compute};
    call.attrs.erase(attr::dtype);
    return call;
  }

  void state(const Op& op) {
    const OpCall call{op.def, op.attrs.without(attr::on_device)};
    if (op.is(ops::store_state)) {
      Builder::of(op.operand(0)).create(call, {bf16(op.operand(0))});
    } else {
      const Value loaded = Builder::of(op.result()).create(call, {}).result();
      loaded.set_layout({.buffer = Buffer::Dram, .page = Page::Tile});
      copies_.define(op.result(), loaded);
    }
  }

  /// The device would not notice one out of range, so all that may be are checked on their way from the host.
  Value indices(Value x, int64_t size, Page page, DType dtype = DType::U32) {
    return copies_.as_indices(ranges_.indexes(x, size) ? x : copies_.on_host(x), size, page, dtype);
  }

  /// Positions and page numbers.
  Value places(Value x, int64_t count) { return x ? indices(x, count, Page::RowMajor, DType::I32) : x; }

  Op& elementwise(const Op& op) {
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
    for (Value& x : operands) x = takes_block_floats ? activation(x) : copies_.on_device(x, dtype);
    // The matrix engine rounds ties away from zero, so a chain of its sums grows.
    const bool all_bf16 = std::ranges::all_of(operands, [](Value x) { return x.dtype() == DType::BF16; });
    if (op.is(ops::add, ops::sub) && all_bf16 && precision_.products.f32_accumulation)
      call.attrs.set({attr::ties_to_even, 1});
    return emit_on_device(call, operands, op.is(ops::cast) ? DType::I32 : operands[0].dtype());
  }

  Op& movement(const Op& op) {
    OpCall call = call_of(op);
    Values operands = op.operands();
    const bool keeps_blocks = op.is(ops::reshape) && is_bfp8(operands[0]) && keeps_tiles(operands[0], op.result());
    const DType dtype = keeps_blocks ? DType::BFP8 : dtype_of(op, operands);
    Page page = op.is(ops::reshape, ops::transpose) ? page_of(operands[0], op.result()) : Page::Tile;
    if (op.is(ops::broadcast) && copies_.computed(operands[0]) && wastes_tiles(op.result()))
      page = copies_.computed(operands[0]).layout().page;
    if (op.is(ops::slice) && is_sliced_often(operands[0])) page = Page::RowMajor;
    if (op.is(ops::pad)) {
      call.attrs.set({attr::value, saturated(op.attrs[attr::value], dtype)});
      if (op.attrs[attr::before] != 0 || op.result().rank() < 2) page = Page::RowMajor;
    }
    const auto build = [&](Page in) -> Op& {
      for (size_t i = 0; i < operands.size(); ++i) operands[i] = copies_.on_device(op.operand(i), dtype, in);
      return emit_on_device(call, operands, dtype, in);
    };
    Op& placed = build(page);
    return page == Page::Tile || op.is(ops::pad) || fits(placed) ? placed : build(Page::Tile);  // rows may be too long
  }

  Op& layer(const Op& op) {
    const Value x = op.operand(0), second = op.operand(1), third = op.operand(2), fourth = op.operand(3);
    const auto build = [&](const Values& operands, std::optional<ComputeConfig> compute = {}) -> Op& {
      return emit_on_device(call_of(op, compute), operands, operands[0].dtype());
    };
    if (op.is(ops::linear, ops::conv2d)) return weighted(op);
    if (op.is(ops::matmul) && exact_.contains(op.result()))
      return build({copies_.on_device(x, DType::F32), copies_.on_device(second, DType::F32)},
                   precision_.of_layer(op, DType::F32, false).compute);
    if (op.is(ops::matmul))
      return emit_on_device(call_of(op, precision_.products), {activation(x), activation(second)}, DType::BF16);
    if (op.is(ops::sdpa))
      return build({activation(x),
                    activation(second),
                    activation(third),
                    bf16(fourth),
                    {},
                    {},
                    bf16(op.operand(6)),
                    places(op.operand(7), second.dim(2) - x.dim(2) + 1)},
                   precision_.attention);
    if (op.is(ops::sdpa_decode))
      return build(
          {bf16(x), bf16(second), bf16(third), bf16(fourth), bf16(op.operand(4)), places(op.operand(5), second.dim(2))},
          precision_.attention);
    if (writes_cache(op))
      return build({bf16(x), bf16(second),
                    places(third, op.is(ops::fill_cache) ? x.dim(0) * x.dim(1) * x.dim(2) / kTile : x.dim(2))});
    if (op.is(ops::layer_norm, ops::rms_norm)) {
      const Value input = activation(x), residual = fourth ? copies_.on_device(fourth, input.dtype()) : fourth;
      return build({input, bf16(second), bf16(third), residual}, precision_.statistics);
    }
    if (op.is(ops::softmax)) return build({bf16(x)}, precision_.statistics);
    if (op.is(ops::rotary)) return build({activation(x), bf16(second), bf16(third)});
    if (op.is(ops::split_heads, ops::concat_heads)) return build({activation(x)});

    if (op.is(ops::max_pool2d, ops::avg_pool2d))
      return window(call_of(op), {x}, stays_bfp8(x) ? DType::BFP8 : DType::BF16);
    if (op.is(ops::embedding))
      return emit_on_device(
          call_of(op),
          {indices(x, second.dim(0), Page::RowMajor), copies_.on_device(second, DType::BF16, Page::RowMajor)},
          DType::BF16);

    const DType dtype = is_float(x.dtype()) && !op.is(ops::argmax) ? common_dtype(op.results()) : common_dtype({&x, 1});
    if (op.is(ops::argmax))
      return emit_on_device(call_of(op), {copies_.on_device(x, dtype, Page::RowMajor)}, DType::U32, Page::RowMajor);
    if (op.is(ops::gather_elements))
      return build({copies_.on_device(x, dtype), indices(second, x.dim(op.attrs[attr::axis]), Page::Tile)});
    return build({copies_.on_device(x, dtype)}, is_reduction(op) ? std::optional(precision_.statistics) : std::nullopt);
  }

  Op& weighted(const Op& op) {
    const Value x = op.operand(0), bias = op.operand(2);
    const DType reads = exact_.contains(op.result()) ? DType::F32 : is_bfp8(x) ? DType::BFP8 : DType::BF16;
    const LayerPrecision precision = precision_.of_layer(op, reads, compounding_.contains(&op));
    OpCall call = call_of(op, precision.compute);
    Value weight = op.operand(1);
    if (weight.weight() && precision.weight_scale != 1) {
      const OpCall scale{ops::mul, {{attr::scalar, precision.weight_scale}, {attr::dtype, DType::F32}}};
      weight = Builder::of(weight).constant(computed_weight(scale, {weight.weight()}));
    }
    if (op.is(ops::linear)) {
      // LoFi products err by more than the device's table for GELU does.
      if (precision_.fidelity == Fidelity::LoFi && op.attrs[attr::activation].is(ops::gelu, ops::gelu_tanh))
        call.attrs.set({attr::activation, ops::gelu_fast});
      const bool f32 = reads == DType::F32;
      const Value input = copies_.on_device(x, reads);
      weight = weight.weight() || f32 ? copies_.on_device(weight, precision.weights) : activation(weight);
      return emit_on_device(call, {input, weight, bias && f32 ? copies_.on_device(bias, reads) : bf16(bias)},
                            precision.result);
    }
    call.attrs.set({attr::weights_dtype, precision.weights});
    return window(call, {x, copies_.on_host(weight, DType::BF16), copies_.on_host(bias, DType::BF16)},
                  x.dim(-1) % kBlockFloatGroup == 0 ? precision.result : DType::BF16);
  }

  const Device& device_;
  const Precision& precision_;
  const Ranges& ranges_;
  const std::unordered_set<Value>& exact_;
  std::unordered_set<const Op*> compounding_;
  Copies copies_;
};

}  // namespace

// The device's ops are appended, which leaves the host ops that come before them at the top.
void place(Function& function, const Device& device, const Precision& precision, Remarks& remarks) {
  const Block& block = function.body();
  const std::vector<Op*> ops = block.ops();
  const Ranges ranges(block);
  const Exactness exactness = find_exactness(block, ranges, precision);
  remarks.append_range(exactness.remarks);
  const std::unordered_map<const Op*, Site> sites = choose_sites(block, ranges, exactness, device, remarks);
  Placer placer(block, ranges, exactness, device, precision);
  Builder builder(function.body());
  for (Op* op : ops) {
    builder.sources = op->sources;
    const Site site = sites.at(op);
    if (site == Site::Device) placer.on_device(*op);
    if (site == Site::HostBetween) {
      placer.read_on_host(*op);
      op->move_before(block.terminator());
    }
    if (site == Site::HostBefore) placer.changes_only_dtype(*op);
  }
  builder.sources.clear();
  for (Op* op : ops)
    if (sites.at(op) == Site::HostAfter) placer.read_on_host(*op);
  placer.read_on_host(block.terminator());
  for (Op* op : ops)
    if (sites.at(op) == Site::HostAfter) op->move_before(block.terminator());
  // The rewriter would keep these for their effects.
  for (Op* op : ops)
    if (op->is(ops::store_state) && sites.at(op) == Site::Device) op->erase();
  rewrite(function, device_fusion_rules());
}

}  // namespace tessel
