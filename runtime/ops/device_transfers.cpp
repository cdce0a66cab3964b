// The ops that bring tensors to a device, rearrange them there, and bring them back.

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

constexpr double kLargestBf16 = 0x1.FEp127;

Types same_type(const OpCall& /*call*/, OperandTypes operands) { return {*operands[0]}; }

Types converted_type(const OpCall& call, OperandTypes operands) {
  return {{call.attrs[attr::dtype], operands[0]->shape}};
}

void copy(const OpCall& /*call*/, TensorSpan operands, TensorSpan results) { convert(operands[0], results[0]); }

std::pair<double, double> range_of(DType dtype) {
  if (is_float(dtype)) return {-kLargestBf16, kLargestBf16};
  return dtype == DType::U32 ? std::pair{0.0, 0x1p32 - 1} : std::pair{-0x1p31, 0x1p31 - 1};
}

/// Whether a finite element lies beyond what the device can hold as `dtype`.
bool overflows(const Tensor& x, DType dtype) {
  if (is_float(dtype) && x.dtype() != DType::F32 && x.dtype() != DType::F64) return false;
  const auto any_beyond = [&]<class T>(std::span<const T> values) {
    const std::pair<T, T> range = range_of(dtype);
    const T low = range.first, high = range.second;
    int beyond = 0;
#pragma omp simd reduction(| : beyond)
    for (size_t i = 0; i < values.size(); ++i)
      beyond |= ((values[i] < low) | (values[i] > high)) & (std::abs(values[i]) != INFINITY);
    return beyond != 0;
  };
  if (x.dtype() == DType::F32) return any_beyond(std::span<const float>(x.data<float>(), x.elements()));
  return any_beyond(std::span<const double>(x.reals()));
}

// Even f32 stays within bf16's range, so that no later conversion on the device turns a finite mask into -inf.
void saturate(const OpCall& /*call*/, TensorSpan operands, TensorSpan results) {
  const Tensor& x = operands[0];
  if (!overflows(x, results[0].dtype())) return convert(x, results[0]);
  const auto [low, high] = range_of(results[0].dtype());
  std::vector<double> values = x.reals();
  for (double& value : values)
    if (std::isfinite(value)) value = std::clamp(value, low, high);
  convert(Tensor::from_reals(DType::F64, x.shape(), values), results[0]);
}

Types infer_fill_padding(const OpCall& call, OperandTypes operands) {
  call.attrs[attr::value];
  return {*operands[0]};
}

Types infer_to_device(const OpCall& call, OperandTypes operands) {
  if (call.attrs.has(attr::bound)) {
    size_attribute(call, attr::bound);
    require_integer(*operands[0], "the indices");
  }
  return converted_type(call, operands);
}

void to_device(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const Tensor& x = operands[0];
  if (call.attrs.has(attr::bound)) {
    const int64_t bound = call.attrs[attr::bound];
    Ints indices = x.ints();
    for (int64_t& index : indices) {
      require(index >= -bound && index < bound, "the index {} is out of range for {} entries", index, bound);
      if (index < 0) index += bound;
    }
    return convert(Tensor::from_ints(DType::I64, x.shape(), indices), results[0]);
  }
  if (!is_float(results[0].dtype()) && overflows(x, results[0].dtype()))
    fail("a value of {} does not fit the device's {}; only --target cpu has wider integers", x.type(),
         results[0].dtype());
  saturate(call, operands, results);
}

}  // namespace

void add_device_transfer_ops(std::vector<OpSemantics>& all) {
  all.push_back({.op = ops::saturate, .infer = converted_type, .run = saturate});
  all.push_back({.op = ops::to_device, .infer = infer_to_device, .run = to_device, .padding = &padding::kAsDeclared});
  all.push_back({.op = ops::to_host, .infer = converted_type, .run = copy, .padding = &padding::kUnknown});
  all.push_back({.op = ops::to_layout, .infer = same_type, .run = copy, .padding = &padding::kZero});
  all.push_back({.op = ops::copy, .infer = same_type, .run = copy, .padding = &padding::kCopied});
  all.push_back({.op = ops::fill_padding, .infer = infer_fill_padding, .run = copy, .padding = &padding::kFills});
  all.push_back({.op = ops::move, .infer = same_type, .run = copy, .padding = &padding::kCopied});
}

}  // namespace tessel
