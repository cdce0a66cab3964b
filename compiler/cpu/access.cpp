#include "compiler/cpu/access.h"

#include <algorithm>
#include <ranges>

#include "compiler/passes/view.h"
#include "runtime/kernels/strided.h"

namespace tessel::cpu {

bool is_view(const Op& op) { return (is_movement(&op) || op.is(ops::slice)) && !op.attrs.has(attr::dtype); }

Access Access::of(Value value) {
  std::vector<const Op*> views;
  for (; value.op() && is_view(*value.op()); value = value.op()->operand(0)) views.push_back(value.op());
  Access access = dense(value, value.shape());
  for (const Op* view : views | std::views::reverse)
    access = access.through(*view).value_or(dense(view->result(), view->result().shape()));
  return access;
}

std::optional<Access> Access::through(const Op& view) const {
  const Shape& to = view.result().shape();
  if (view.is(ops::reshape)) return reshaped(to);
  if (view.is(ops::broadcast)) return broadcast(to);
  if (view.is(ops::transpose)) return Access{source, to, permuted(strides, view.attrs[attr::perm]), offset};
  const int64_t axis = view.attrs[attr::axis];
  Access part{source, to, strides, offset + view.attrs[attr::start] * strides[axis]};
  part.strides[axis] *= to[axis] > 1 ? view.attrs[attr::step] : 1;
  return part;
}

std::optional<Access> Access::reshaped(const Shape& to) const {
  std::vector<Factors> own;
  for (size_t axis = 0; axis < shape.size(); ++axis) own.push_back({{shape[axis], strides[axis]}});
  const auto axes = View{source, to, View::from_axes(source, own).factors}.axes();
  if (!axes) return std::nullopt;
  Access result{source, to, {}, offset};
  for (const Factors& axis : *axes) {
    if (axis.size() > 1) return std::nullopt;
    result.strides.push_back(axis.empty() ? 0 : axis[0].stride);
  }
  return result;
}

Access Access::broadcast(const Shape& to) const {
  Access result{source, to, Ints(to.size() - shape.size()), offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) result.strides.push_back(shape[axis] == 1 ? 0 : strides[axis]);
  return result;
}

bool Access::is_dense() const { return broadcast(shape).strides == broadcast_strides(shape, std::ssize(shape)); }

size_t merge_axes(const std::vector<Access*>& accesses, size_t axes) {
  for (Access* access : accesses) {
    access->shape.insert(access->shape.begin(), 1);
    access->strides.insert(access->strides.begin(), 0);
  }
  const Shape& shape = accesses[0]->shape;
  for (size_t inner = axes++; inner > 0; --inner) {
    const size_t outer = inner - 1;
    const auto continues = [&](const Access* x) { return x->strides[outer] == x->strides[inner] * shape[inner]; };
    if (shape[outer] != 1 && shape[inner] != 1 && !std::ranges::all_of(accesses, continues)) continue;
    for (Access* access : accesses) {
      access->strides.erase(access->strides.begin() + (access->shape[inner] == 1 ? inner : outer));
      access->shape[outer] *= access->shape[inner];
      access->shape.erase(access->shape.begin() + inner);
    }
    --axes;
  }
  return axes;
}

}  // namespace tessel::cpu
