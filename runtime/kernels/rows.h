#pragma once

#include <cstdint>

namespace tessel {

/// Vector kernels on one dense row of floats or doubles. The result may be the input.
template <class T>
struct RowKernels {
  /// -inf for an empty row, and unspecified for one that holds NaN.
  T (*max)(const T* x, int64_t count);
  /// Writes `exp(x - shift)`, which must be at most 1, and returns its sum.
  T (*exp_and_sum)(const T* x, T shift, T* result, int64_t count);
  void (*scale)(const T* x, T factor, T* result, int64_t count);
  T (*sum_of_squares)(const T* x, T center, int64_t count);
  /// Layer norm if `centered`, else RMS norm. `weight` and `bias` may be null.
  void (*normalize)(const T* x, const T* weight, const T* bias, T epsilon, bool centered, T* result, int64_t count);
};

/// The kernels for this machine's instruction set.
template <class T>
const RowKernels<T>& row_kernels();

}  // namespace tessel
