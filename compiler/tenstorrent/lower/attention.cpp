// Attention within the limits of TTNN's two kernels.

#include "compiler/ops/attention.h"

#include <cmath>

#include "compiler/ir/constants.h"
#include "compiler/ir/text.h"
#include "compiler/ops/build.h"
#include "compiler/passes/attention/attention.h"
#include "compiler/passes/attention/masks.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/steps.h"
#include "compiler/tenstorrent/ops/attention_widths.h"
#include "compiler/tenstorrent/ops/legality.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

// TTNN divides a mask by the scale, and a row of -inf gives garbage. So values below the knee are squeezed, keeping
// their order, and -inf becomes the floor. A row whose keys are all masked then still picks the keys that it did.
constexpr double kKnee = -1e30;
constexpr double kSqueeze = 1.0 / 65536;
constexpr double kFloor = -2e34;
/// The lowest f32 and the lowest bf16, which the device holds in its place, both end here and so stay equal.
constexpr double kLowestFinite = -5e33;
/// A sink between the floor and every finite mask takes all the weight of a row of -inf, and none of any other.
constexpr double kGuard = kFloor / 2;
/// The smallest scale that leaves the floor finite.
constexpr double kMinScale = 1.0 / 8192;
constexpr int kMaxDepth = 16;
/// What `kernel_fits` leaves out, such as a sink, takes less than the rest.
constexpr double kShareOfL1 = 0.9;

/// An additive mask as TTNN can take it. Constant branches are done apart, so that they cost nothing at run time.
Value compress(Value mask, DType dtype, int depth = kMaxDepth) {
  if (const Op* choice = mask.defined_by(ops::where); choice && depth > 0)
    return where(choice->operand(0), compress(choice->operand(1), dtype, depth - 1),
                 compress(choice->operand(2), dtype, depth - 1));
  if (const Op* view = mask.defined_by(ops::reshape); view && depth > 0)
    return reshape(compress(view->operand(0), dtype, depth - 1), mask.shape());
  mask = cast(mask, DType::F32);
  const Value squeezed = maximum(mask, mask * kSqueeze + kKnee);
  const Value infinite = emit(ops::less, {squeezed, scalar_like(mask, kGuard)});
  return cast(where(infinite, scalar_like(mask, kFloor), maximum(squeezed, scalar_like(mask, kLowestFinite))), dtype);
}

/// A bound on the size of a value's elements; infinite if none is known.
double magnitude(Value value, int depth = kMaxDepth) {
  if (const std::optional<double> number = scalar_value(value)) return std::abs(*number);
  if (!is_float(value.dtype())) return value.dtype() == DType::Bool ? 1 : 0x1p64;
  const Op* op = value.op();
  if (!op || depth == 0) return INFINITY;
  const auto of = [&](size_t operand) { return magnitude(op->operand(operand), depth - 1); };
  if (op->is(ops::where)) return std::max(of(1), of(2));
  if (op->is(ops::reshape, ops::transpose, ops::broadcast, ops::slice)) return of(0);
  return op->is(ops::cast) && value.dtype() == DType::F32 ? of(0) : INFINITY;
}

bool band_keeps_a_key_in_each_row(const Attention& a) {
  const int64_t low = a.band_low.value_or(-a.queries()), high = a.band_high.value_or(a.keys());
  return !a.banded() || (!a.position && low <= high && high >= 0 && a.queries() - 1 + low < a.keys());
}

bool hides(Value fill) { return fill && scalar_value(fill).value_or(0) <= -kAbsorbing; }

/// Drops the sides of the band that hide no key, and a fill outside it that is as good as -inf.
void trim_band(Attention& a) {
  if (a.position) {
    // In a cache, each query's own key is there.
    const bool keeps_a_key = a.k.op() && writes_cache(*a.k.op()) && a.band_high == 0 && a.band_low.value_or(0) <= 0;
    if (keeps_a_key && !a.bias && hides(a.outside)) a.outside = {};
    return;
  }
  if (a.band_low && *a.band_low <= 1 - a.queries()) a.band_low.reset();
  if (a.band_high && *a.band_high >= a.keys() - 1) a.band_high.reset();

  if (!a.banded() || (hides(a.outside) && !a.bias && band_keeps_a_key_in_each_row(a))) a.outside = {};
}

/// Whether `is_causal` and `sliding_window_size` can say it.
bool kernel_has_band(const Attention& a, const ComputeConfig& compute) {
  if (a.outside || a.position || a.queries() != a.keys() || !a.band_high) return false;
  if (*a.band_high == 0) return a.band_low.value_or(0) <= 0;
  return *a.band_high > 0 && a.band_low == -*a.band_high && !compute.f32_accumulation;
}

/// Whether the kernels for a cache can say it: causal from a position on, with an optional window. They count on what
/// a generating program promises, that positions lie in the cache and that a chunk starts at a multiple of its length.
bool kernel_has_position(const Attention& a, bool decodes) {
  if (!a.position || a.outside || a.band_high != 0 || a.band_low.value_or(0) > 0) return false;
  if (!a.k.op() || !a.v.op() || !writes_cache(*a.k.op()) || !writes_cache(*a.v.op()) || a.k.dim(3) != a.v.dim(3))
    return false;
  return decodes ? a.position.elements() == a.q.dim(0)
                 : a.k.defined_by(ops::fill_cache) && a.position.elements() == 1 && a.queries() % kTile == 0;
}

/// Leaves one `bias` of that dtype as the only mask.
void merge_masks(Attention& a, DType dtype) {
  const bool rows_may_die = !band_keeps_a_key_in_each_row(a) || (a.bias && std::isinf(magnitude(a.bias)));
  if (a.zero_dead_rows && rows_may_die && !a.sink)
    a.sink = reshape(Builder::of(a.q).scalar(DType::BF16, kGuard), {1, 1, 1, 1});
  if (const Value mask = a.build_mask()) a.bias = compress(mask, dtype);
  a.outside = a.position = {};
  a.band_low = a.band_high = std::nullopt;
}

/// Multiplies the first `columns` channels of `x` by changing the weights behind it, if only one op reads it.
bool scale_weights(Value x, double scale, int64_t columns) {
  Op* op = x.op();
  if (!op || !x.only_user()) return false;
  const Value source = op->operand(0);
  if (columns == x.dim(-1) && op->is(ops::reshape, ops::transpose, ops::rotary))
    return source.rank() > 0 && scale_weights(source, scale, source.dim(-1));
  if (op->is(ops::split_heads) && x == op->result(0) && columns == x.dim(-1))
    return scale_weights(source, scale, x.dim(1) * x.dim(3));
  if (!op->is(ops::linear, ops::layer_norm, ops::rms_norm) || op->attrs.has(attr::activation)) return false;
  if (!op->operand(1) || !op->operand(1).weight()) return false;
  Builder builder(*op);
  std::vector<double> factors(x.dim(-1), 1);
  std::fill_n(factors.begin(), columns, scale);
  const Value row = builder.constant(Tensor::from_reals(DType::F32, {x.dim(-1)}, factors));
  for (const size_t i : {1, 2})
    if (op->operand(i)) op->set_operand(i, cast(op->operand(i), DType::F32) * row);
  return true;
}

/// With a scale of 1, the kernels' differing ways with masks and sinks agree, and none has to divide its mask.
void scale_queries(Attention& a) {
  a.q = a.q * a.scale;
  a.scale = 1;
}

Value build_decode(Attention a) {
  const int64_t batch = a.q.dim(0), heads = a.q.dim(1), keys = round_up(a.keys(), kTile);
  if (a.bias || a.sink) scale_queries(a);
  Value mask = a.bias;
  if (!mask && keys != a.keys()) mask = reshape(Builder::of(a.q).scalar(DType::BF16, 0), {1, 1, 1, 1});
  if (mask) {
    mask = broadcast(swap_axes(mask, 1, 2), {mask.dim(0), 1, mask.dim(1), a.keys()});
    mask = broadcast(pad_to(mask, 3, keys, 1.5 * kFloor), {mask.dim(0), 1, heads, keys});
  }
  const Value sink = a.sink ? broadcast(reshape(a.sink, {a.sink.dim(1), 1}), {heads, kTile}) : Value();
  const Value q = reshape(a.q, {1, batch, heads, a.q.dim(3)});
  Attributes attrs{{attr::scale, a.scale}, {attr::source, a.source}};
  if (a.position) attrs.set({attr::band_high, 0});
  if (a.position && a.band_low) attrs.set({attr::band_low, *a.band_low});
  const Value result =
      emit(ops::sdpa_decode, {q, pad_to(a.k, 2, keys), pad_to(a.v, 2, keys), mask, sink, a.position}, attrs);
  return reshape(result, a.q.shape());
}

/// Whether the kernel takes heads of this width in one of its smaller chunks, with a mask, in an empty L1.
bool kernel_fits(const Attention& a, bool decode, int64_t width, const ComputeConfig& compute, const Device& device) {
  const auto tiles = [](Shape shape) { return TensorType{DType::BF16, std::move(shape), {Buffer::Dram, Page::Tile}}; };
  const int64_t batch = a.q.dim(0), heads = a.q.dim(1), keys = round_up(a.keys(), kTile);
  const TensorType q = tiles(decode ? Shape{1, batch, heads, width} : Shape{batch, heads, a.queries(), width});
  const TensorType k = tiles({batch, a.k.dim(1), keys, width}), mask = tiles({1, 1, q.dim(2), keys});
  const OpCall op{decode ? OpType(ops::sdpa_decode) : ops::sdpa, {}, compute};
  const std::array operands{&q, &k, &k, &mask};
  return std::ranges::any_of(std::array{32, 64, 128}, [&](int chunk) {
    const ProgramConfig config{"Sdpa", {{"grid_x", device.grid.x}, {"grid_y", device.grid.y}, {"k_chunk_size", chunk}}};
    const DeviceCall call{device, op, operands, {&q, 1}, config};
    const Verdict verdict = judge(call);
    return verdict.legal() && verdict.scratch_bytes <= kShareOfL1 * device.l1_usable_bytes();
  });
}

std::string_view why_decomposed(const Attention& a, const Device& device) {
  if (a.softcap != 0) return "TTNN's attention has no softcap";
  if (a.sink && a.sink.elements() != a.sink.dim(1)) return "TTNN's attention takes only one sink for each head";
  if (a.q.elements() == 0 || a.v.elements() == 0) return "a tensor is empty";
  const bool has_few_scores = a.q.dim(0) * a.q.dim(1) * a.queries() * a.keys() < elements_in_tiles(a.q);
  if (has_few_scores && padding_fills_dram({a.q, a.k, a.v, a.q}, device))
    return "the padding of its tiles would fill the card";
  return {};
}

Value lower_block(Attention a, bool exact, const ComputeConfig& compute, const Device& device,
                  AttentionRecord& record) {
  record.why = exact ? "TTNN's attention works only in bf16" : why_decomposed(a, device);
  const int64_t value_width = a.v.dim(3), widest = std::max(a.q.dim(3), value_width);
  const int64_t padded = decode_head_width(widest, compute.f32_accumulation);
  // Padding a whole cache in each step would cost more than the other kernel does.
  const bool decode = record.why.empty() && a.queries() == 1 && (!a.position || padded == round_up(widest, kTile)) &&
                      kernel_fits(a, true, padded, compute, device);
  const int64_t width = decode ? padded : round_up(widest, kTile);
  if (record.why.empty() && !decode && !kernel_fits(a, false, width, compute, device))
    record.why = "its heads are too wide for TTNN's attention to hold in L1";
  if (!record.why.empty() || a.bias || !((!decode && kernel_has_band(a, compute)) || kernel_has_position(a, decode)))
    merge_masks(a, exact ? DType::F32 : DType::BF16);
  a.zero_dead_rows = false;
  if (!record.why.empty()) {
    record.lowered_as = "decomposed";
    return a.build_decomposed();
  }
  if (a.scale != 1 && scale_weights(a.q, a.scale, a.q.dim(3))) a.scale = 1;
  if (a.sink || a.scale < kMinScale) scale_queries(a);
  for (Value* operand : {&a.q, &a.k, &a.v}) *operand = pad_to(*operand, 3, width);
  if (a.position) a.position = reshape(a.position, {a.position.elements()});
  record.lowered_as = decode ? "sdpa_decode" : "sdpa";
  return slice(decode ? build_decode(a) : a.build(), 3, 0, value_width);
}

/// The inputs that a value is computed from, as quoted names.
std::string inputs_behind(Value root, const Function& function) {
  std::unordered_set<Value> seen{root};
  for (Values pending{root}; !pending.empty();) {
    const Op* op = pending.back().op();
    pending.pop_back();
    for (Value operand : op ? op->operands() : Values())
      if (operand && seen.insert(operand).second) pending.push_back(operand);
  }
  std::string names;
  for (size_t i = 0; i < function.input_names.size(); ++i)
    if (seen.contains(function.body().arguments()[i]))
      names += (names.empty() ? "" : " and ") + quote(function.input_names[i]);
  return names;
}

}  // namespace

void lower_attention(Function& function, const std::unordered_set<const Op*>& exact, const ComputeConfig& compute,
                     const Device& device, Remarks& remarks) {
  auto record = function.attention.begin();
  ScoreBounds scores(function.body());
  for (Op* op : function.all_ops()) {
    if (!op->is(ops::sdpa)) continue;
    const Builder builder(*op);
    Attention block = Attention::of(*op);
    trim_band(block);
    op->result().replace_uses_with(
        lower_block(without_keep(block, scores), exact.contains(op), compute, device, *record));
    op->erase();

    block.outside = {};
    if (!record->why.empty()) {
      remarks.push_back(fmt::format("{} is decomposed again, because {}", quote(block.source), record->why));
    } else if (block.bias && block.bias.dim(1) * block.bias.dim(2) == 1 && block.causal() &&
               kernel_has_band(block, compute)) {
      if (const std::string inputs = inputs_behind(block.bias, function); !inputs.empty())
        remarks.push_back(
            fmt::format("{} is causal but gets a full mask; binding {} (--bind) to a value that hides no "
                        "key would enable TTNN's causal kernel",
                        quote(block.source), inputs));
    }
    ++record;
  }
}

}  // namespace tessel
