#include "compiler/lower/device_forms.h"

#include <algorithm>

#include "compiler/ops/build.h"
#include "runtime/device/footprint.h"

namespace tessel {
namespace {

constexpr int64_t kMaxDeviceRank = 8;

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
  if (op.is("checked_index")) return "the device would not notice an index out of range";
  const bool elementwise =
      op.def->has(OpDef::kElementwise) && (!op.def->ttnn.empty() || is_any(op, {"cast", "gelu_tanh"}));
  const bool layer = is_layer(op) && !is_any(op, {"conv", "conv_transpose", "max_pool", "avg_pool"});
  if (!elementwise && !moves_data(op) && !is_reduction(op) && !is_gather(op) && !layer && !writes_cache(op) &&
      !is_any(op, {"cumsum", "argmax", "embedding"}))
    return "TTNN has no such op";
  for (const Values* values : {&op.operands(), &op.results()})
    for (Value value : *values) {
      if (value && value.elements() == 0) return "a tensor is empty";
      if (value && value.rank() > kMaxDeviceRank) return "a tensor has more than 8 axes";
    }
  if (!is_float(op.operand(0).dtype()) && !takes_integers(op)) return "TTNN has it only for floats";
  if (depends_on_integer_width(op)) return "the device has no integers of that width";
  return {};
}

}  // namespace tessel
