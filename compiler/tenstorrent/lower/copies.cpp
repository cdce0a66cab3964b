#include "compiler/tenstorrent/lower/copies.h"

#include <algorithm>

#include "compiler/ir/verifier.h"
#include "compiler/ops/build.h"

namespace tessel {
namespace {

Value in_dram(Value value, Page page) {
  value.set_layout({.buffer = Buffer::Dram, .page = page});
  return value;
}

Value conversion(OpType name, Value x, DType dtype, Page page, Attributes attrs = {}) {
  return emit_on_device({name, std::move(attrs)}, {x}, dtype, page).result();
}

Weight saturated(const Weight& weight, DType dtype) {
  return computed_weight({ops::saturate, {{attr::dtype, dtype}}}, {weight});
}

Value find(const Values& copies, DType dtype, Page page) {
  const auto found =
      std::ranges::find_if(copies, [&](Value x) { return x.dtype() == dtype && x.layout().page == page; });
  return found == copies.end() ? Value() : *found;
}

}  // namespace

Op& emit_on_device(OpCall call, const Values& operands, DType dtype, Page page) {
  if (call.is(ops::cast, ops::to_device) || infer_types(call, operands)[0].dtype != dtype)
    call.attrs.set({attr::dtype, dtype});
  Op& op = Builder::of(operands[0]).create(std::move(call), operands);
  for (Value result : op.results()) in_dram(result, page);
  return op;
}

Value Copies::origin(Value value) const {
  const auto found = same_as_.find(value);
  return found == same_as_.end() ? value : found->second;
}

Value Copies::computed(Value value) const {
  const auto found = on_device_.find(origin(value));
  return found == on_device_.end() ? Value() : found->second.front();
}

Value Copies::on_device(Value value, DType dtype, Page page) {
  value = origin(value);
  Values& copies = computed(value) ? on_device_[value] : uploads_[value];
  if (const Value copy = find(copies, dtype, page)) return copy;
  const Value copy = convert(value, dtype, page);
  return copies.emplace_back(copy);
}

Value Copies::convert(Value value, DType dtype, Page page) {
  if (value.weight()) return in_dram(Builder::of(value).constant(saturated(value.weight(), dtype)), page);
  const Value first = computed(value);
  if (!first) return conversion(ops::to_device, value, dtype, page);
  if (dtype == first.dtype()) return conversion(ops::to_layout, first, dtype, page);
  if (page == Page::RowMajor) return conversion(ops::to_layout, on_device(value, dtype), dtype, page);
  return conversion(ops::cast, on_device(value, first.dtype()), dtype, page);
}

Value Copies::as_indices(Value value, int64_t size, Page page, DType dtype) {
  if (value.weight()) {
    const Weight range = computed_weight({ops::iota, {{attr::size, size}}}, {});
    const Weight checked = computed_weight({ops::gather, {{attr::axis, 0}}}, {range, value.weight()});
    return in_dram(Builder::of(value).constant(saturated(checked, dtype)), page);
  }
  if (!computed(value)) return conversion(ops::to_device, value, dtype, page, {{attr::bound, size}});
  Value indices = on_device(value, DType::I32);
  indices = conversion(ops::mod, indices, DType::I32, Page::Tile, {{attr::scalar, size}});
  if (dtype != DType::I32) indices = conversion(ops::cast, indices, dtype, Page::Tile);
  return page == Page::Tile ? indices : conversion(ops::to_layout, indices, dtype, page);
}

Value Copies::on_host(Value value) {
  const Value copy = value ? computed(value) : Value();
  return copy ? emit(ops::to_host, {copy}, {{attr::dtype, value.dtype()}}) : value;
}

Value Copies::on_host(Value value, DType dtype) {
  if (value.weight()) return Builder::of(value).constant(saturated(value.weight(), dtype));
  const Value copy = computed(value);
  return copy ? emit(ops::to_host, {copy}, {{attr::dtype, dtype}}) : value;
}

}  // namespace tessel
