#pragma once

#include "runtime/core/tensor.h"

namespace tessel {

/// A walk over a tensor's elements, in the row-major order of another shape: a transpose, slice or broadcast.
/// Neighbouring axes that can be walked as one are merged.
class Strided {
 public:
  Strided() = default;
  /// Strides count elements, and may be zero or negative.
  Strided(const Shape& shape, const Ints& strides);
  static Strided broadcast(const Shape& from, const Shape& to);

  bool contiguous() const { return rank_ == 1 && strides_[0] == 1; }
  bool constant() const { return rank_ == 1 && strides_[0] == 0; }

  /// Copies steps `first` to `first + count` of the walk to `target`. Elements take `bytes` each.
  void read(const std::byte* source, int64_t bytes, int64_t first, int64_t count, std::byte* target) const;
  /// Copies the whole walk, on several threads if it is long.
  void read_all(const std::byte* source, const Tensor& target) const;

 private:
  template <class T>
  void read_rows(const T* source, int64_t first, int64_t count, T* target) const;
  template <class T>
  void read_transposed(const T* source, int dense_axis, T* target) const;

  int rank_ = 1;
  std::array<int64_t, kMaxRank> sizes_{1};  // innermost first
  std::array<int64_t, kMaxRank> strides_{};
};

/// The strides that read a tensor of shape `from` as if broadcast to `rank` axes.
Ints broadcast_strides(const Shape& from, int64_t rank);

/// Axis `i` of the result is axis `perm[i]` of `x`. Both tensors have one dtype.
void transpose(const Tensor& x, const Ints& perm, const Tensor& result);
Tensor transposed(const Tensor& x, const Ints& perm);

/// Repeats `x` to fill `result`, whatever their dtypes.
void broadcast(const Tensor& x, const Tensor& result);

/// A shape seen as `[outer, size, inner]` around one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, int64_t axis)
      : outer(element_count(std::span(shape).first(axis))),
        size(shape[axis]),
        inner(element_count(std::span(shape).subspan(axis + 1))) {}

  int64_t outer, size, inner;
};

/// Writes `part` into `whole`, from `start` on along `axis`. Both have one dtype.
void write_slice(const Tensor& part, int64_t axis, int64_t start, const Tensor& whole);

}  // namespace tessel
