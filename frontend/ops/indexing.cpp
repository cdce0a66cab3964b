// Ops that read or write at positions which a tensor gives.

#include "frontend/ops/converters.h"

namespace tessel::frontend {
namespace {

Value scatter(Node& n, OpType op, Attributes attrs) {
  const Value x = n.input(0), indices = n.input(1), updates = n.input(2);
  const std::string reduction = n.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "none") return emit(op, {x, indices, updates}, attrs);
  if (reduction != "mean") {
    attrs.set({attr::reduction, reduction == "max"   ? ops::maximum
                                : reduction == "min" ? ops::minimum
                                : reduction == "mul" ? ops::mul
                                                     : ops::add});
    return emit(op, {x, indices, updates}, attrs);
  }
  attrs.set({attr::reduction, ops::add});
  const DType wide = is_float(x.dtype()) ? DType::F64 : DType::I64;
  const Value sum = emit(op, {cast(x, wide), indices, cast(updates, wide)}, attrs);
  const Value count = emit(op, {filled(sum, x.shape(), 1), indices, filled(sum, updates.shape(), 1)}, attrs);
  return cast((is_float(wide) ? sum : sum - emit(ops::mod, {sum, count})) / count, x.dtype());
}

Value scatter_elements(Node& n) {
  return scatter(n, ops::scatter_elements, {{attr::axis, n.axis(n.input().rank(), 0)}});
}

Value tensor_scatter(Node& n) {
  const Value cache = n.input(0), update = n.input(1);
  const int64_t axis = n.axis(cache.rank(), -2);
  const Value start = n.optional(2) ? n.input(2) : index_list(cache, {0});
  const bool circular = n.choice("mode", {"linear", "circular"}) == "circular";
  if (!circular) return emit(ops::update_slice, {cache, update, fit(start, {-1})}, {{attr::axis, axis}});
  const Value index = apply(ops::mod, along(start, 0, update.rank()) + positions(update, axis), cache.dim(axis));
  return scatter_along(cache, index, update, axis);
}

Value reverse_sequence(Node& n) {
  const Value x = n.input();
  const int64_t time = normalize_axis(n.integer("time_axis", 0), x.rank());
  const Value length = along(n.input(1), n.integer("batch_axis", 1), x.rank()), index = positions(x, time);
  return gather_elements(x, broadcast(where(emit(ops::less, {index, length}), length - 1 - index, index), x.shape()),
                         time);
}

/// The flat positions of the true elements of a constant.
Ints true_positions(Node& n, Value condition) {
  const Ints flags = n.constant(cast(condition, DType::Bool)).ints();
  Ints found = int_range(0, std::ssize(flags));
  std::erase_if(found, [&](int64_t index) { return flags[index] == 0; });
  return found;
}

Value compress(Node& n) {
  const Value x = n.has("axis") ? n.input() : fit(n.input(), {-1});
  return gather(x, index_list(x, true_positions(n, n.input(1))), n.axis(x.rank(), 0));
}

Value non_zero(Node& n) {
  const Value x = n.input().rank() == 0 ? unsqueeze(n.input(), 0) : n.input();
  const Value flat = unsqueeze(index_list(x, true_positions(n, x)), 0);
  const Value strides = unsqueeze(index_list(x, row_major_strides(x.shape())), 1);
  return emit(ops::mod, {flat / strides, unsqueeze(index_list(x, x.shape()), 1)});
}

}  // namespace

Converters indexing_converters() {
  return {
      {"Compress", compress},
      {"Gather", [](Node& n) { return gather(n.input(0), n.input(1), n.integer("axis", 0)); }},
      {"GatherElements", [](Node& n) { return gather_elements(n.input(0), n.input(1), n.axis(n.input().rank(), 0)); }},
      {"GatherND",
       [](Node& n) {
         return emit(ops::gather_nd, {n.input(0), n.input(1)}, {{attr::batch_dims, n.integer("batch_dims", 0)}});
       }},
      {"NonZero", non_zero},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", [](Node& n) { return scatter(n, ops::scatter_nd, {}); }},
      {"TensorScatter", tensor_scatter},
  };
}

}  // namespace tessel::frontend
