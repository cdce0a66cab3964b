#pragma once

#include "compiler/cpu/access.h"
#include "compiler/ops/build.h"

namespace tessel::cpu {

/// The part of a tensor that one task works on. An absent start is 0.
struct Box {
  Values starts;
  Shape sizes;
};

/// Whether a kernel can read and write tensors of this type.
bool suits_kernels(const TensorType& type);
/// The same, for floats only.
bool is_kernel_float(const TensorType& type);

/// Builds a `kernel` op. While it lives, formulas go into the kernel's body.
class KernelBuilder {
 public:
  KernelBuilder(Op& before, std::string_view kind, const TensorType& result);

  Op& op() const { return op_; }
  Value scalar(DType dtype, double number) const { return Builder::of(op_.result()).scalar(dtype, number); }
  Value index(int64_t number) const { return scalar(DType::I64, static_cast<double>(number)); }
  /// A tile that holds one f32 everywhere.
  Value filled(const Shape& shape, double number) const { return broadcast(scalar(DType::F32, number), shape); }

  /// Multiplies the tasks by `count`, and tells them apart. The first split changes fastest from task to task.
  Value split(int64_t count);
  /// Splits `size` into blocks of `step`, and gives the start of this task's. The last block overlaps the one before it
  /// instead of being short, so all tasks run the same code.
  Value split_blocks(int64_t size, int64_t step);
  /// Splits the leading axes of `shape` into blocks of `sizes`.
  Box split_box(const Shape& shape, const Shape& sizes);

  /// In elements from the start of the source.
  Value offset(const Access& access, const Values& starts) const;
  /// The tile has size 1 along the axes that `access` only repeats.
  Value load(const Access& access, const Box& box);
  /// To the result, which `access` describes without naming it.
  void store(const Access& access, const Values& starts, Value tile);

  /// Runs `body` if `condition`, a bool scalar, holds.
  void when(Value condition, const std::function<void()>& body);

 private:
  Op& op_;
  Builder body_;
  int64_t tasks_ = 1;
};

/// The size of equal blocks that cover `size`: at most about `most`, and a multiple of `multiple` unless there is one.
int64_t even_block(int64_t size, int64_t most, int64_t multiple = 1);
/// Blocks of about `most` elements: whole inner axes, part of the next, and one step of the others.
Shape block_of(const Shape& shape, int64_t most);

/// Whether the last axis of a view is dense or repeats, so that it is read a vector at a time.
bool reads_as_vectors(const Access& access);

}  // namespace tessel::cpu
