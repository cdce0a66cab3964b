#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "runtime/core/tensor.h"
#include "runtime/ops/catalog.h"

namespace tessel {

/// Made on first use, since a program that multiplies nothing should not pay for it.
const dnnl::engine& cpu_engine();

/// Describes f32, f16 or bf16 data; dense unless there are strides.
dnnl::memory::desc describe(DType dtype, const Shape& shape, const Ints& strides = {});
/// Leaves the layout for oneDNN to choose.
dnnl::memory::desc describe_any(DType dtype, const Shape& shape);

/// Attributes that fuse `activation`, if oneDNN has it.
dnnl::primitive_attr fusing(OpType activation);
/// What is left to apply after a primitive made with `fusing(activation)`: empty or that activation.
OpType unfused(OpType activation);

/// A oneDNN primitive from one input to an f32 result, with its weight in the layout that it wants.
class Primitive {
 public:
  explicit Primitive(const dnnl::primitive_desc& description);
  /// `layout` tells how `weight` is stored now.
  Primitive(const dnnl::primitive_desc& description, const Tensor& weight, const dnnl::memory::desc& layout);

  /// `x` and `bias` may have any float dtype, and `bias` may be absent.
  void run(const Tensor& x, const Tensor& bias, const Tensor& result) const;

 private:
  dnnl::primitive_desc description_;
  dnnl::primitive primitive_;
  Tensor weight_;
};

}  // namespace tessel
