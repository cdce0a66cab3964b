#include "compiler/tenstorrent/lower/device_forms.h"

#include <algorithm>

#include "compiler/ops/build.h"
#include "compiler/tenstorrent/ops/device_op.h"
#include "runtime/device/footprint.h"

namespace tessel {
namespace {

constexpr int64_t kMaxDeviceRank = 8;

/// The device has only i32, which neither wraps where a narrower type does nor holds a wider unsigned one.
bool depends_on_integer_width(const Op& op, const DeviceOp& record) {
  const DType from = op.operand(0).dtype(), to = op.result().dtype();
  if (!is_integer(from) || !is_integer(to) || to == DType::I32 || to == DType::I64) return false;
  if (op.is(ops::cast)) return is_signed(from) || element_bytes(from) >= element_bytes(to);
  return record.integers == DeviceOp::Integers::MayWrap;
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
  if (op.has(OpDef::kStateful)) return op.attrs[attr::on_device] ? "" : "only a KV cache is kept on the device";
  if (op.is(ops::checked_index)) return "the device would not notice an index out of range";
  // A `gather` is still to become this, or an embedding.
  const DeviceOp* record = find_device_op(op.is(ops::gather) ? OpType(ops::gather_elements) : op.def);
  if (!record || !record->place) return "TTNN has no such op";
  for (const Values* values : {&op.operands(), &op.results()})
    for (Value value : *values) {
      if (value && value.elements() == 0) return "a tensor is empty";
      if (value && value.rank() > kMaxDeviceRank) return "a tensor has more than 8 axes";
    }
  if (!is_float(op.operand(0).dtype()) && record->integers == DeviceOp::Integers::No)
    return "TTNN has it only for floats";
  if (depends_on_integer_width(op, *record)) return "the device has no integers of that width";
  return {};
}

}  // namespace tessel
