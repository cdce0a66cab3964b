#pragma once

#include <cstddef>
#include <memory>

#include "runtime/core/type.h"

namespace tessel {

/// Dense row-major values in host memory. Copies share the data. A default tensor stands for an absent operand.
class Tensor {
 public:
  Tensor() = default;
  /// Allocates, and leaves the values unset.
  Tensor(DType dtype, Shape shape);
  /// Refers to `data`, which is aligned for `dtype` and which `owner` keeps alive.
  Tensor(DType dtype, Shape shape, const void* data, const std::shared_ptr<const void>& owner);

  static Tensor from_reals(DType dtype, Shape shape, std::span<const double> values);
  static Tensor from_ints(DType dtype, Shape shape, std::span<const int64_t> values);
  static Tensor scalar(DType dtype, double value) { return from_reals(dtype, {}, {&value, 1}); }

  explicit operator bool() const { return data_ != nullptr; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  int64_t rank() const { return type_.rank(); }
  int64_t dim(int64_t axis) const { return type_.dim(axis); }
  int64_t elements() const { return type_.elements(); }
  int64_t bytes() const { return elements() * element_bytes(dtype()); }

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_.get());
  }

  /// The same data under another shape, starting at the element `first`.
  Tensor view(Shape shape, int64_t first = 0) const;
  /// The values rounded to another dtype, as the `cast` op does it; the tensor itself if it has that dtype.
  Tensor to(DType dtype) const;
  std::vector<double> reals() const;
  Ints ints() const;

 private:
  TensorType type_;
  std::shared_ptr<void> data_;
};

}  // namespace tessel
