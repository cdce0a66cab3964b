#include "runtime/kernels/windows.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/formula.h"
#include "runtime/kernels/onednn.h"
#include "runtime/kernels/strided.h"

namespace tessel {
namespace {

constexpr int64_t kMostOnednnAxes = 3;

/// The pixels that one pixel of the result reads.
struct Taps {
  struct Tap {
    int64_t kernel, pixel;  // flat indices
  };
  std::vector<Tap> inside;
  double with_pads = 1;  // their number, if padding counts
};

/// Calls `body(pixel, taps)` for each pixel of `result`. `work` is the cost of one tap.
void for_each_pixel(const Tensor& x, const Window& window, bool transposed, const Tensor& result, int64_t work,
                    const std::function<void(int64_t, const Taps&)>& body) {
  const Ints strides = row_major_strides(Shape(result.shape().begin(), result.shape().end() - 1));
  parallel_for(result.elements() / result.dim(-1), work * element_count(window.kernel),
               [&](int64_t first, int64_t last) {
                 Taps taps, narrowed;
                 for (int64_t pixel = first; pixel < last; ++pixel) {
                   taps.inside = {{0, pixel / strides[0]}};
                   taps.with_pads = 1;
                   for (int64_t axis = 0; axis < window.rank(); ++axis) {
                     const int64_t at = pixel / strides[axis + 1] % result.dim(axis + 1), size = x.dim(axis + 1);
                     const int64_t stride = window.strides[axis], before = window.pads_before[axis];
                     narrowed.inside.clear();
                     narrowed.with_pads = 0;
                     for (int64_t k = 0; k < window.kernel[axis]; ++k) {
                       const int64_t reach = k * window.dilations[axis] - before;
                       if (transposed && (at - reach) % stride != 0) continue;
                       const int64_t source = transposed ? (at - reach) / stride : at * stride + reach;
                       if (source < size + window.pads_after[axis]) narrowed.with_pads += taps.with_pads;
                       if (source < 0 || source >= size) continue;
                       for (const auto& tap : taps.inside)
                         narrowed.inside.push_back({tap.kernel * window.kernel[axis] + k, tap.pixel * size + source});
                     }
                     std::swap(taps, narrowed);
                   }
                   body(pixel, taps);
                 }
               });
}

/// A weight as oneDNN sees it: `[groups, outputs, inputs, kernel...]`.
struct GroupedWeight {
  GroupedWeight(const Tensor& weight, int64_t groups, bool transposed) : shape(weight.shape()) {
    shape[0] /= groups;
    shape.insert(shape.begin(), groups);
    strides = row_major_strides(shape);
    if (!transposed) return;
    std::swap(shape[1], shape[2]);
    std::swap(strides[1], strides[2]);
  }

  Shape shape;
  Ints strides;
};

void convolve_plainly(const Layer& layer, const Window& window, int64_t groups, bool transposed, const Tensor& sums) {
  const Tensor x = layer.x.to(sums.dtype()), weight = layer.weight.to(sums.dtype());
  const GroupedWeight grouped(weight, groups, transposed);
  const int64_t outputs = grouped.shape[1], inputs = grouped.shape[2];
  visit_wide(sums.dtype(), [&]<class T>() {
    for_each_pixel(x, window, transposed, sums, groups * outputs * inputs, [&](int64_t pixel, const Taps& taps) {
      for (int64_t output = 0; output < groups * outputs; ++output) {
        const int64_t group = output / outputs;
        const T* filter = weight.data<T>() + group * grouped.strides[0] + output % outputs * grouped.strides[1];
        T sum = 0;
        for (const auto& tap : taps.inside)
          for (int64_t input = 0; input < inputs; ++input)
            sum += x.data<T>()[(tap.pixel * groups + group) * inputs + input] *
                   filter[input * grouped.strides[2] + tap.kernel];
        sums.data<T>()[pixel * groups * outputs + output] = sum;
      }
    });
  });
}

/// A card gathers each window into a row of a matrix, and sums one row of the kernel at a time.
void convolve_in_bf16(const Layer& layer, const Window& window, int64_t groups, const Tensor& sums) {
  const int64_t inputs = layer.weight.dim(1), outputs = layer.weight.dim(0) / groups;
  const int64_t depth = element_count(window.kernel) * inputs, pixels = sums.elements() / sums.dim(0) / sums.dim(-1);
  Bf16Sums how = *layer.bf16_sums;
  how.block = window.kernel.back() * inputs;
  if (groups > 1) how.step = std::min(how.step, inputs);  // the zeros of the other groups lie between two taps
  const Tensor x = layer.x.to(DType::F32);
  const Tensor filters =
      transposed(layer.weight.to(DType::F32).view({groups * outputs, inputs, depth / inputs}), {0, 2, 1});
  Shape one_input = x.shape(), one_result = sums.shape();
  one_input[0] = one_result[0] = 1;
  std::vector<float> windows(groups * pixels * depth), products(pixels * outputs);
  for (int64_t n = 0; n < x.dim(0); ++n) {
    const Tensor image = x.view(one_input, n * element_count(one_input));
    const Tensor result = sums.view(one_result, n * element_count(one_result));
    for_each_pixel(image, window, false, result, groups * inputs, [&](int64_t pixel, const Taps& taps) {
      for (int64_t group = 0; group < groups; ++group)
        for (const auto& tap : taps.inside)
          std::copy_n(image.data<float>() + (tap.pixel * groups + group) * inputs, inputs,
                      &windows[(group * pixels + pixel) * depth + tap.kernel * inputs]);
    });
    for (int64_t group = 0; group < groups; ++group) {
      how.multiply(&windows[group * pixels * depth], filters.data<float>() + group * outputs * depth, true, pixels,
                   depth, outputs, products.data());
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        std::copy_n(&products[pixel * outputs], outputs, result.data<float>() + (pixel * groups + group) * outputs);
    }
  }
}

void pool_plainly(const Tensor& x, const Window& window, Pooling pooling, const Tensor& result) {
  const int64_t channels = x.dim(-1);
  const Loop combine = formula(pooling == Pooling::Max ? ops::maximum : ops::add).loop(x.dtype());
  visit_wide(x.dtype(), [&]<class T>() {
    const T lowest = std::floating_point<T> ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();
    for_each_pixel(x, window, false, result, channels, [&](int64_t pixel, const Taps& taps) {
      T* pooled = result.data<T>() + pixel * channels;
      std::fill_n(pooled, channels, pooling == Pooling::Max ? lowest : 0);
      for (const auto& tap : taps.inside)
        combine(pooled, x.data<T>() + tap.pixel * channels, nullptr, pooled, channels);
      if (pooling == Pooling::Max) return;
      const double count = pooling == Pooling::Mean ? taps.inside.size() : taps.with_pads;
      for (int64_t channel = 0; channel < channels; ++channel) pooled[channel] /= count;
    });
  });
}

/// oneDNN names the axes channels-first, whatever their order in memory.
dnnl::memory::desc describe_image(const Tensor& image) {
  Ints order = int_range(0, image.rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return describe(DType::F32, permuted(image.shape(), order), permuted(row_major_strides(image.shape()), order));
}

/// oneDNN counts the gaps between taps.
Ints gaps(const Window& window) {
  Ints between = window.dilations;
  for (int64_t& gap : between) --gap;
  return between;
}

/// The padding after `dense` with which the window takes exactly the positions of `strided`.
Ints exact_pads_after(const Window& window, const Tensor& dense, const Tensor& strided) {
  Ints pads(window.rank());
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    pads[axis] = (strided.dim(axis + 1) - 1) * window.strides[axis] + window.extent(axis) - window.pads_before[axis] -
                 dense.dim(axis + 1);
  return pads;
}

/// oneDNN takes up to three axes, and windows that never lie wholly outside the image.
bool suits_onednn(const Window& window, const Ints& pads_after) {
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    if (window.pads_before[axis] < 0 || pads_after[axis] <= -window.strides[axis] ||
        std::max(window.pads_before[axis], pads_after[axis]) >= window.extent(axis))
      return false;
  return window.rank() <= kMostOnednnAxes;
}

/// Null if oneDNN cannot do it.
Kept make_convolution(const Layer& layer, const Window& window, int64_t groups, bool transposed, const Tensor& sums) {
  const Ints pads_after =
      transposed ? exact_pads_after(window, sums, layer.x) : exact_pads_after(window, layer.x, sums);
  if (!suits_onednn(window, pads_after)) return nullptr;
  GroupedWeight grouped(layer.weight, groups, transposed);
  if (groups == 1)
    for (Ints* list : {&grouped.shape, &grouped.strides}) list->erase(list->begin());

  const auto describe_as = [&]<class Kind>(dnnl::algorithm algorithm) -> dnnl::primitive_desc {
    return typename Kind::primitive_desc(cpu_engine(), dnnl::prop_kind::forward_inference, algorithm,
                                         describe_image(layer.x), describe_any(DType::F32, grouped.shape),
                                         layer.bias ? describe(DType::F32, {sums.dim(-1)}) : dnnl::memory::desc(),
                                         describe_image(sums), window.strides, gaps(window), window.pads_before,
                                         pads_after, fusing(layer.activation), /*allow_empty=*/true);
  };
  const dnnl::primitive_desc description =
      transposed ? describe_as.operator()<dnnl::deconvolution_forward>(dnnl::algorithm::deconvolution_direct)
                 : describe_as.operator()<dnnl::convolution_forward>(dnnl::algorithm::convolution_direct);
  if (!description) return nullptr;
  return std::make_shared<Primitive>(description, layer.weight.to(DType::F32),
                                     describe(DType::F32, grouped.shape, grouped.strides));
}

/// Empty if oneDNN cannot do it.
dnnl::primitive_desc describe_pooling(const Tensor& x, const Window& window, Pooling pooling, const Tensor& result) {
  const Ints pads_after = exact_pads_after(window, x, result);
  if (x.dtype() != DType::F32 || x.elements() == 0 || !suits_onednn(window, pads_after)) return {};
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    if (window.dilations[axis] > 1 || (pooling == Pooling::MeanWithPads && pads_after[axis] > window.pads_after[axis]))
      return {};
  using enum dnnl::algorithm;
  const auto algorithm =
      std::array{pooling_max, pooling_avg_exclude_padding, pooling_avg_include_padding}[static_cast<size_t>(pooling)];
  return dnnl::pooling_forward::primitive_desc(cpu_engine(), dnnl::prop_kind::forward_inference, algorithm,
                                               describe_image(x), describe_image(result), window.strides, window.kernel,
                                               gaps(window), window.pads_before, pads_after, {}, /*allow_empty=*/true);
}

}  // namespace

void convolve(const Layer& layer, const Window& window, int64_t groups, bool transposed, const Tensor& result) {
  const Tensor sums = stand_in(result, layer.wide());
  Kept once;
  Kept& primitive = layer.kept ? *layer.kept : once;
  if (!primitive && layer.suits_onednn(result, layer.weight.elements() / result.dim(-1)))
    primitive = make_convolution(layer, window, groups, transposed, sums);
  if (primitive)
    primitive->run(layer.x, layer.bias, sums);
  else if (layer.bf16_sums && !transposed && sums.dtype() == DType::F32)
    convolve_in_bf16(layer, window, groups, sums);
  else
    convolve_plainly(layer, window, groups, transposed, sums);
  layer.finish(sums, primitive != nullptr, result);
}

void pool(const Tensor& x, const Window& window, Pooling pooling, const Tensor& result) {
  if (const dnnl::primitive_desc description = describe_pooling(x, window, pooling, result))
    Primitive(description).run(x, {}, result);
  else
    pool_plainly(x, window, pooling, result);
}

}  // namespace tessel
