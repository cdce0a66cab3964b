#include "runtime/ops/families.h"

namespace tessel {

void require_float(const TensorType& type, std::string_view role) {
  require(is_float(type.dtype), "{} must hold floats, but is {}", role, type);
}

void require_integer(const TensorType& type, std::string_view role) {
  require(is_integer(type.dtype), "{} must hold integers, but is {}", role, type);
}

void require_rank(const TensorType& type, int64_t rank, std::string_view role) {
  require(type.rank() == rank, "{} must have rank {}, but is {}", role, rank, type);
}

void require_same_kind(const TensorType& a, const TensorType& b) {
  require(a.dtype == b.dtype || (is_float(a.dtype) && is_float(b.dtype)), "the dtypes of {} and {} do not go together",
          a, b);
}

int64_t axis_of(const OpCall& call, const TensorType& type) {
  const int64_t axis = call.attrs[attr::axis];
  require(axis >= 0 && axis < type.rank(), "{} has no axis {}", type, axis);
  return axis;
}

int64_t size_attribute(const OpCall& call, const Key<int64_t>& key, int64_t least) {
  const int64_t size = call.attrs[key];
  require(size >= least && size <= kMaxElements, "'{}' must be from {} to 2^40, but is {}", key.name, least, size);
  return size;
}

Tensor number_attribute(const OpCall& call, const Key<Number>& key) {
  for (const Attribute& attribute : call.attrs)
    if (const auto* integer = std::get_if<int64_t>(&attribute.value); integer && attribute.name == key.name)
      return Tensor::from_ints(DType::I64, {}, {integer, 1});
  return Tensor::scalar(DType::F64, call.attrs[key]);
}

TensorType resized(TensorType type, int64_t axis, int64_t size) {
  type.shape[axis] = size;
  return type;
}

}  // namespace tessel
