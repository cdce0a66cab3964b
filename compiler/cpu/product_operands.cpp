#include "compiler/cpu/product_operands.h"

#include "compiler/cpu/four_bit.h"
#include "compiler/ops/build.h"

namespace tessel::cpu {
namespace {

/// The windows of a channels-last image, as `[N, positions..., taps..., C]`.
Access windows_of(const Op& conv) {
  const Access image = Access::of(conv.operand(0));
  Access windows{image.source, conv.result().shape(), image.strides, image.offset};
  windows.shape.pop_back();
  windows.strides.pop_back();
  for (size_t axis = 1; axis + 1 < image.shape.size(); ++axis) {
    windows.strides[axis] *= conv.attrs[attr::strides][axis - 1];
    windows.shape.push_back(conv.operand(1).dim(axis + 1));
    windows.strides.push_back(image.strides[axis] * conv.attrs[attr::dilations][axis - 1]);
  }
  windows.shape.push_back(image.shape.back());
  windows.strides.push_back(image.strides.back());
  return windows;
}

}  // namespace

ProductOperands operands_of(Op& product, const WeightPacker& packer) {
  Builder builder(product);
  const Shape rows(product.result().shape().begin(), product.result().shape().end() - 1);
  const int64_t columns = product.result().dim(-1);
  Value b = product.operand(1);
  ProductOperands operands;
  if (product.is(ops::conv)) {
    operands.a = windows_of(product);
    const Weight taps_last =
        lazily(ops::reshape, b.weight(), {{attr::shape, Ints{columns, b.dim(1), b.elements() / columns / b.dim(1)}}});
    b = builder.constant(lazily(ops::reshape, lazily(ops::transpose, taps_last, {{attr::perm, Ints{2, 1, 0}}}),
                                {{attr::shape, Ints{b.elements() / columns, columns}}}));
  } else {
    operands.a = Access::of(product.operand(0)).broadcast(joined(rows, {product.operand(0).dim(-1)}));
  }
  if (product.attrs[attr::transpose_b]) {
    b = swap_axes(b, -1, -2);
  } else if (const Weight weight = b.weight()) {
    operands.packed = true;
    const std::optional<FourBitMatrix> narrow = as_four_bit(weight);
    b = builder.constant(packer.pack(narrow ? narrow->pairs : weight));
    if (narrow) {
      operands.zeros =
          builder.constant(narrow->zeros->type.rank() == 0 ? narrow->zeros : packer.in_panels(narrow->zeros));
      operands.scales = builder.constant(packer.in_panels(narrow->scales));
    }
  }

  // Every row of one matrix meets the same `b`.
  const size_t own = operands.packed ? 3 : 2;
  Access right = Access::of(b);
  right.shape.insert(right.shape.end() - own, right.shape.size() > own ? 1 : 0, 1);
  right.strides.insert(right.strides.end() - own, right.shape.size() - right.strides.size(), 0);
  operands.b = right.broadcast(joined(rows, {right.shape.end() - own, right.shape.end()}));
  return operands;
}

}  // namespace tessel::cpu
