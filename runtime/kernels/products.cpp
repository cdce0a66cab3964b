#include "runtime/kernels/products.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/formula.h"
#include "runtime/kernels/onednn.h"
#include "runtime/kernels/strided.h"

namespace tessel {
namespace {

/// `x` as `[batches, rows, columns]`, where `batches` is that of `result` or 1.
Tensor as_batches(const Tensor& x, const Tensor& result) {
  Shape shape = result.shape();
  std::copy(x.shape().end() - 2, x.shape().end(), shape.end() - 2);
  const int64_t own = AroundAxis(x.shape(), x.rank() - 2).outer, all = AroundAxis(shape, result.rank() - 2).outer;
  if (own == all || own == 1) return x.view({own, x.dim(-2), x.dim(-1)});
  const Tensor repeated(x.dtype(), shape);
  broadcast(x, repeated);
  return repeated.view({all, x.dim(-2), x.dim(-1)});
}

void multiply_plainly(const Tensor& a, const Tensor& b, bool transposed, const Tensor& sums) {
  const int64_t rows = sums.dim(1), columns = sums.dim(2), depth = a.dim(2);
  const Tensor left = a.to(sums.dtype()), right = (transposed ? tessel::transposed(b, {0, 2, 1}) : b).to(sums.dtype());
  visit_wide(sums.dtype(), [&]<class T>() {
    parallel_for(sums.dim(0) * rows, depth * columns, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const T* factors = left.data<T>() + row % (a.dim(0) * rows) * depth;
        const T* matrix = right.data<T>() + row / rows % b.dim(0) * depth * columns;
        T* sum = sums.data<T>() + row * columns;
        std::fill_n(sum, columns, 0);
        for (int64_t k = 0; k < depth; ++k)
          for (int64_t column = 0; column < columns; ++column) sum[column] += factors[k] * matrix[k * columns + column];
      }
    });
  });
}

void multiply_in_bf16(const Layer& layer, const Tensor& a, const Tensor& b, bool transposed, const Tensor& sums) {
  const int64_t rows = sums.dim(1), columns = sums.dim(2), depth = a.dim(2);
  const Tensor left = a.to(DType::F32), right = b.to(DType::F32);
  Bf16Sums how = *layer.bf16_sums;
  how.resumes = !layer.bias;
  for (int64_t i = 0; i < sums.dim(0); ++i)
    how.multiply(left.data<float>() + i % a.dim(0) * rows * depth, right.data<float>() + i * depth * columns,
                 transposed, rows, depth, columns, sums.data<float>() + i * rows * columns);
}

/// Keeps operands as narrow as they are where this CPU has a fast kernel for that, and widens them elsewhere.
Kept make_primitive(const Layer& layer, const Tensor& a, const Tensor& b, bool transposed, const Tensor& sums) {
  const int64_t depth = a.dim(2), columns = sums.dim(2);
  const Shape shape{b.dim(0), depth, columns};
  const Ints strides{depth * columns, transposed ? 1 : columns, transposed ? depth : 1};
  // oneDNN packs 16-bit weights an element at a time, which takes as long as a hundred runs.
  const auto description = [&](DType a_dtype, DType b_dtype) {
    return dnnl::matmul::primitive_desc(
        cpu_engine(), describe(a_dtype, a.shape()),
        layer.kept && b_dtype == DType::F32 ? describe_any(b_dtype, shape) : describe(b_dtype, shape, strides),
        layer.bias ? describe(DType::F32, {1, 1, columns}) : dnnl::memory::desc(), describe(DType::F32, sums.shape()),
        fusing(layer.activation),
        /*allow_empty=*/b_dtype != DType::F32);
  };
  if (element_bytes(b.dtype()) == 2)
    for (DType a_dtype : {element_bytes(a.dtype()) == 2 ? a.dtype() : DType::F32, DType::F32})
      if (const auto narrow = description(a_dtype, b.dtype());
          narrow && std::string_view(narrow.impl_info_str()).starts_with("brg"))
        return std::make_shared<Primitive>(narrow, b, describe(b.dtype(), shape, strides));
  return std::make_shared<Primitive>(description(DType::F32, DType::F32), b.to(DType::F32),
                                     describe(DType::F32, shape, strides));
}

}  // namespace

DType Layer::wide() const { return weight.dtype() == DType::F64 ? DType::F64 : wide_dtype(x.dtype()); }

bool Layer::suits_onednn(const Tensor& result, int64_t depth) const {
  constexpr int64_t kTinyJob = 1 << 12;
  return !bf16_sums && wide() == DType::F32 && x.elements() > 0 && depth > kTinyJob / result.elements();
}

void Layer::finish(const Tensor& sums, bool fused, const Tensor& result) const {
  if (bias && !fused) formula(ops::add).apply(sums.dtype(), std::array{sums, bias.view({bias.elements()})}, sums);
  if (const OpType left = fused ? unfused(activation) : activation; left)
    formula(left).apply(sums.dtype(), {&sums, 1}, sums);
  convert(sums, result);
}

void matmul(const Layer& layer, bool transposed, const Tensor& result) {
  Tensor a = as_batches(layer.x, result);
  const Tensor b = as_batches(layer.weight, result);
  if (b.dim(0) == 1) a = a.view({1, a.dim(0) * a.dim(1), a.dim(2)});
  const Tensor sums = stand_in(result, layer.wide()).view({b.dim(0), a.dim(1), result.dim(-1)});

  const bool onednn = layer.suits_onednn(result, a.dim(2));
  if (onednn) {
    Kept once;
    Kept& primitive = layer.kept ? *layer.kept : once;
    if (!primitive) primitive = make_primitive(layer, a, b, transposed, sums);
    primitive->run(a, layer.bias, sums);
  } else if (layer.bf16_sums && sums.dtype() == DType::F32) {
    multiply_in_bf16(layer, a, b, transposed, sums);
  } else {
    multiply_plainly(a, b, transposed, sums);
  }
  layer.finish(sums, onednn, result);
}

}  // namespace tessel
