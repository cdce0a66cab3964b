#include "runtime/core/tensor.h"

#include <cassert>
#include <new>

#include "runtime/core/convert.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

constexpr std::align_val_t kCacheLine{64};

template <class T>
Tensor from_values(DType dtype, Shape shape, DType held_as, std::span<const T> values) {
  Tensor result(dtype, shape);
  require(result.elements() == std::ssize(values), "a tensor of {} elements cannot hold {} values", result.elements(),
          values.size());
  convert(Tensor(held_as, std::move(shape), values.data(), nullptr), result);
  return result;
}

template <class T>
std::vector<T> to_values(const Tensor& tensor, DType held_as) {
  std::vector<T> values(tensor.elements());
  convert(tensor, Tensor(held_as, tensor.shape(), values.data(), nullptr));
  return values;
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape) : type_{dtype, std::move(shape)} {
  check_shape(type_.shape);
  void* data = operator new(bytes(), kCacheLine, std::nothrow);
  if (!data) fail("there is not enough memory for a tensor of {}", type_);
  data_.reset(data, [](void* allocated) { operator delete(allocated, kCacheLine); });
}

Tensor::Tensor(DType dtype, Shape shape, const void* data, const std::shared_ptr<const void>& owner)
    : type_{dtype, std::move(shape)} {
  static int64_t nothing;  // an empty tensor may come with no address, but is not an absent one
  data_ = std::shared_ptr<void>(owner, data ? const_cast<void*>(data) : &nothing);
}

Tensor Tensor::from_reals(DType dtype, Shape shape, std::span<const double> values) {
  return from_values(dtype, std::move(shape), DType::F64, values);
}

Tensor Tensor::from_ints(DType dtype, Shape shape, std::span<const int64_t> values) {
  return from_values(dtype, std::move(shape), DType::I64, values);
}

Tensor Tensor::view(Shape shape, int64_t first) const {
  assert(first >= 0 && first + element_count(shape) <= elements());
  return {dtype(), std::move(shape), data() + first * element_bytes(dtype()), data_};
}

Tensor Tensor::to(DType target) const {
  if (target == dtype()) return *this;
  Tensor result(target, shape());
  convert(*this, result);
  return result;
}

std::vector<double> Tensor::reals() const { return to_values<double>(*this, DType::F64); }
Ints Tensor::ints() const { return to_values<int64_t>(*this, DType::I64); }

}  // namespace tessel
