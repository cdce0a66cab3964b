#include "runtime/kernels/rows.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// Must follow highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace tessel::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Rows {
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr int64_t kLanes = hn::MaxLanes(kTag);

  static HWY_INLINE Vector all(T value) { return hn::Set(kTag, value); }

  /// The vector at `i` in a row of `count`, with `padding` beyond its end.
  static HWY_INLINE Vector load(const T* row, int64_t i, int64_t count, T padding = 0) {
    return HWY_LIKELY(i + kLanes <= count) ? hn::LoadU(kTag, row + i)
                                           : hn::LoadNOr(all(padding), kTag, row + i, count - i);
  }

  static HWY_INLINE void store(Vector value, T* row, int64_t i, int64_t count) {
    if (HWY_LIKELY(i + kLanes <= count)) return hn::StoreU(value, kTag, row + i);
    hn::StoreN(value, kTag, row + i, count - i);
  }

  static T max(const T* x, int64_t count) {
    Vector largest = all(-INFINITY);
    for (int64_t i = 0; i < count; i += kLanes) largest = hn::Max(largest, load(x, i, count, -INFINITY));
    return hn::ReduceMax(kTag, largest);
  }

  static HWY_FLATTEN T exp_and_sum(const T* x, T shift, T* result, int64_t count) {
    // Subnormal numbers would add nothing to the sum, and slow down all that reads them.
    const Vector vanishing = all(std::log(2 * std::numeric_limits<T>::min()));
    Vector sum = all(0);
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector power = load(x, i, count, -INFINITY) - all(shift);
      const Vector value = hn::IfThenElse(power >= vanishing, hn::Exp(kTag, hn::Max(power, vanishing)),
                                          hn::IfThenElseZero(hn::IsNaN(power), power));
      store(value, result, i, count);
      sum += value;
    }
    return hn::ReduceSum(kTag, sum);
  }

  static void scale(const T* x, T factor, T* result, int64_t count) {
    for (int64_t i = 0; i < count; i += kLanes) store(load(x, i, count) * all(factor), result, i, count);
  }

  static T sum(const T* x, int64_t count) {
    Vector total = all(0);
    for (int64_t i = 0; i < count; i += kLanes) total += load(x, i, count);
    return hn::ReduceSum(kTag, total);
  }

  static T sum_of_squares(const T* x, T center, int64_t count) {
    Vector total = all(0);
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector deviation = load(x, i, count, center) - all(center);
      total = hn::MulAdd(deviation, deviation, total);
    }
    return hn::ReduceSum(kTag, total);
  }

  static void normalize(const T* x, const T* weight, const T* bias, T epsilon, bool centered, T* result,
                        int64_t count) {
    const T mean = centered ? sum(x, count) / count : 0;
    const Vector factor = all(1 / std::sqrt(sum_of_squares(x, mean, count) / count + epsilon));
    for (int64_t i = 0; i < count; i += kLanes) {
      Vector value = (load(x, i, count) - all(mean)) * factor;
      if (weight) value *= load(weight, i, count);
      if (bias) value += load(bias, i, count);
      store(value, result, i, count);
    }
  }

  static constexpr RowKernels<T> kKernels{max, exp_and_sum, scale, sum_of_squares, normalize};
};

const RowKernels<float>* float_rows() { return &Rows<float>::kKernels; }
const RowKernels<double>* double_rows() { return &Rows<double>::kKernels; }

}  // namespace
}  // namespace tessel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessel {

HWY_EXPORT(float_rows);
HWY_EXPORT(double_rows);

template <>
const RowKernels<float>& row_kernels() {
  return *HWY_DYNAMIC_DISPATCH(float_rows)();
}

template <>
const RowKernels<double>& row_kernels() {
  return *HWY_DYNAMIC_DISPATCH(double_rows)();
}

}  // namespace tessel
#endif
