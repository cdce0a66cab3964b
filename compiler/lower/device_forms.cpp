#include "compiler/lower/device_forms.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/build.h"
#include "runtime/device/footprint.h"

namespace tessel {
namespace {

constexpr int64_t kMaxDeviceRank = 8;

bool is_layer(const Op& op) {
  return is_any(op, {"matmul", "linear", "softmax", "layer_norm", "rms_norm", "rotary", "split_heads", "concat_heads",
                     "sdpa", "sdpa_decode", "conv2d", "max_pool2d", "avg_pool2d"});
}

bool takes_integers(const Op& op) {
  if (!op.def->has(OpDef::kElementwise)) return !is_layer(op) && !op.is("reduce_mean");
  return op.operands().size() > 1 ? !op.is("pow") : is_any(op, {"cast", "neg", "abs", "relu", "not", "bit_not"});
}

/// The device has only i32, which neither wraps where a narrower type does nor holds a wider unsigned one.
bool depends_on_integer_width(const Op& op) {
  const DType from = op.operand(0).dtype(), to = op.result().dtype();
  if (!is_integer(from) || !is_integer(to) || to == DType::I32 || to == DType::I64) return false;
  if (op.is("cast")) return is_signed(from) || element_bytes(from) >= element_bytes(to);
  return is_any(op, {"add", "sub", "mul", "neg", "abs", "bit_not", "shift_left", "reduce_sum", "cumsum"});
}

double largest_magnitude(const Weight& weight) {
  double largest = 0;
  for (const double value : read_weight(weight).reals()) largest = std::max(largest, std::abs(value));
  return largest;
}

/// Whether a 64-bit integer comes from a constant beyond i32, or from the large factors and shifts of a hash.
bool may_exceed_i32(Value value, int depth = 6) {
  constexpr double kLargeFactor = 1 << 16;
  const Op* op = value && is_integer(value.dtype()) && element_bytes(value.dtype()) == 8 ? value.op() : nullptr;
  if (!op || depth == 0) return false;
  if (op->weight) return largest_magnitude(op->weight) > INT32_MAX;
  const auto is_large = [](Value x) { return x.weight() && largest_magnitude(x.weight()) >= kLargeFactor; };
  if (op->is("shift_left") || (op->is("mul") && std::ranges::any_of(op->operands(), is_large))) return true;
  if (is_any(*op, {"mod", "fmod"})) return may_exceed_i32(op->operand(1), depth - 1);
  // The bounds of a clamp are often the limits of the type, which saturate harmlessly.
  const bool clamps = is_any(*op, {"minimum", "maximum"});
  return std::ranges::any_of(op->operands(),
                             [&](Value x) { return !(clamps && x.weight()) && may_exceed_i32(x, depth - 1); });
}

bool needs_64_bits(const Op& op) {
  const auto computed_wide = [](Value x) { return x && !x.weight() && may_exceed_i32(x); };
  return std::ranges::any_of(op.operands(), computed_wide) || std::ranges::any_of(op.results(), computed_wide);
}

}  // namespace

Value pad_to(Value x, int64_t axis, int64_t size, double value) { return pad(x, axis, 0, size - x.dim(axis), value); }

int64_t elements_in_tiles(Value x) {
  const Extent extent = physical_extent({DType::BF16, x.shape(), {.buffer = Buffer::Dram, .page = Page::Tile}});
  return extent.height * extent.width;
}

bool padding_fills_dram(const Values& tensors, const Device& device) {
  double padding = 0;
  for (Value x : tensors)
    if (x) padding += elements_in_tiles(x) - x.elements();
  return padding * element_bytes(DType::BF16) > 0.5 * device.dram_banks * device.dram_bank_bytes;
}

std::string_view why_no_device_form(const Op& op) {
  if (op.def->has(OpDef::kStateful)) return op.attrs.flag("on_device") ? "" : "only a KV cache is kept on the device";
  const bool elementwise =
      op.def->has(OpDef::kElementwise) && (!op.def->ttnn.empty() || is_any(op, {"cast", "gelu_tanh"}));
  if (!elementwise && !moves_data(op) && !is_reduction(op) && !is_gather(op) && !is_layer(op) && !writes_cache(op) &&
      !is_any(op, {"cumsum", "argmax", "embedding"}))
    return "TTNN has no such op";
  for (const Values* values : {&op.operands(), &op.results()})
    for (Value value : *values) {
      if (value && value.elements() == 0) return "a tensor is empty";
      if (value && value.rank() > kMaxDeviceRank) return "a tensor has more than 8 axes";
    }
  if (!is_float(op.operand(0).dtype()) && !takes_integers(op)) return "TTNN has it only for floats";
  if (depends_on_integer_width(op) || needs_64_bits(op)) return "the device has no integers of that width";
  return {};
}

}  // namespace tessel
