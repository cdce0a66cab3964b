#include "compiler/cpu/kernel_builder.h"

#include <algorithm>

#include "compiler/cpu/tile_ops.h"
#include "compiler/ir/constants.h"

namespace tessel::cpu {
namespace {

Op& empty_kernel(Op& before, std::string_view kind, const TensorType& result) {
  const Attributes attrs{
      {attr::kind, kind}, {attr::tasks, 1}, {attr::dtype, result.dtype}, {attr::shape, result.shape}};
  Op& op = Builder(before).create({ops::kernel, attrs}, {});
  op.body = std::make_unique<Block>(op.block().function());
  op.body->add_argument({DType::I64, {}});
  op.body->add_argument(result);
  return op;
}

}  // namespace

bool suits_kernels(const TensorType& type) {
  using enum DType;
  return type.elements() > 0 && std::ranges::contains(std::array{F32, F16, BF16, Bool, I8, U8, I32, I64}, type.dtype);
}

bool is_kernel_float(const TensorType& type) { return suits_kernels(type) && is_float(type.dtype); }

KernelBuilder::KernelBuilder(Op& before, std::string_view kind, const TensorType& result)
    : op_(empty_kernel(before, kind, result)), body_(*op_.body) {}

Value KernelBuilder::split(int64_t count) {
  if (count == 1) return {};
  const Value rest = op_.body->arguments()[0] / static_cast<double>(tasks_);
  tasks_ *= count;
  op_.attrs.set({attr::tasks, tasks_});
  return rest - rest / static_cast<double>(count) * static_cast<double>(count);
}

Value KernelBuilder::split_blocks(int64_t size, int64_t step) {
  const Value number = split(ceil_div(size, step));
  if (!number) return {};
  const Value start = number * static_cast<double>(step);
  return size % step == 0 ? start : minimum(start, index(size - step));
}

Box KernelBuilder::split_box(const Shape& shape, const Shape& sizes) {
  Box box{Values(sizes.size()), sizes};
  for (size_t axis = sizes.size(); axis-- > 0;) box.starts[axis] = split_blocks(shape[axis], sizes[axis]);
  return box;
}

Value KernelBuilder::offset(const Access& access, const Values& starts) const {
  Value sum;
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    if (!starts[axis] || access.strides[axis] == 0) continue;
    const Value term = starts[axis] * static_cast<double>(access.strides[axis]);
    sum = sum ? sum + term : term;
  }
  return sum ? sum + static_cast<double>(access.offset) : index(access.offset);
}

Value KernelBuilder::load(const Access& access, const Box& box) {
  if (access.source.elements() == 1 && is_float(access.source.dtype()))
    if (const auto number = scalar_value(access.source)) return scalar(access.source.dtype(), *number);

  const size_t number = std::ranges::find(op_.operands(), access.source) - op_.operands().begin();
  if (number == op_.operands().size()) {
    op_.set_operand(number, access.source);
    op_.body->add_argument(access.source.type());
  }
  Shape shape = box.sizes;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (access.strides[axis] == 0) shape[axis] = 1;
  return emit(ops::load, {op_.body->arguments()[number + 2], offset(access, box.starts)},
              {{attr::shape, shape}, {attr::strides, access.strides}});
}

void KernelBuilder::store(const Access& access, const Values& starts, Value tile) {
  const Value result = op_.body->arguments()[1];
  Builder::of(tile).create({ops::store, {{attr::strides, access.strides}}}, {result, offset(access, starts), tile});
}

void KernelBuilder::when(Value condition, const std::function<void()>& body) {
  Builder::of(condition).loop(cast(condition, DType::I64), {}, [&](Value, const Values&) {
    body();
    return Values();
  });
}

int64_t even_block(int64_t size, int64_t most, int64_t multiple) {
  return std::min(size, round_up(ceil_div(size, ceil_div(size, std::max<int64_t>(most, 1))), multiple));
}

Shape block_of(const Shape& shape, int64_t most) {
  Shape block = shape;
  for (size_t axis = shape.size(); axis-- > 0;) {
    block[axis] = even_block(shape[axis], most);
    most = block[axis] == shape[axis] ? most / block[axis] : 1;
  }
  return block;
}

bool reads_as_vectors(const Access& access) {
  return access.shape.back() == 1 || access.strides.back() == 0 || access.strides.back() == 1;
}

}  // namespace tessel::cpu
