// Layers whose TTNN form has other operands than ours. Each is typed and computed through the op that it stands for.

#include "runtime/core/convert.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

Tensor apply(OpType name, Attributes attrs, const Tensors& operands) {
  return evaluate({name, std::move(attrs)}, operands)[0];
}

Tensor transposed(const Tensor& x, Ints permutation) {
  return apply(ops::transpose, {{attr::perm, std::move(permutation)}}, {x});
}

Types infer_embedding(const OpCall& /*call*/, OperandTypes operands) {
  const TensorType &indices = *operands[0], &table = *operands[1];
  require_integer(indices, "the indices");
  require_rank(indices, 2, "the indices");
  require_rank(table, 2, "the table");
  return {{table.dtype, {indices.dim(0), indices.dim(1), table.dim(1)}}};
}

void run_embedding(const OpCall& /*call*/, TensorSpan operands, TensorSpan results) {
  convert(apply(ops::gather, {{attr::axis, 0}}, {operands[1], operands[0]}), results[0]);
}

Types infer_decode(const OpCall& call, OperandTypes operands) {
  const TensorType &q = *operands[0], &k = *operands[1];
  require_rank(q, 4, "the query");
  require(q.dim(0) == 1, "the query must be [1,B,H,D], but is {}", q);
  const int64_t batch = q.dim(1), heads = q.dim(2);
  const TensorType query{q.dtype, {batch, heads, 1, q.dim(3)}};
  infer_types({ops::sdpa, call.attrs},
              {{&query, &k, operands[2], nullptr, nullptr, nullptr, nullptr, operands[ops::sdpa_decode.positions]}});
  require(operands[2]->shape == k.shape, "the values must have the shape of the keys, {}", k);
  if (const TensorType* mask = operands[ops::sdpa_decode.mask]) {
    require_float(*mask, "the mask");
    require(mask->shape == Shape{1, 1, heads, k.dim(2)} || mask->shape == Shape{batch, 1, heads, k.dim(2)},
            "the mask must be [1 or B,1,H,T], but is {}", *mask);
  }
  if (const TensorType* sink = operands[ops::sdpa_decode.sink]) {
    require_float(*sink, "the sink");
    require(sink->shape == Shape{heads, kTile}, "the sink must be [H,32], but is {}", *sink);
  }
  return {q};
}

void run_decode(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const Tensor& q = operands[0];
  const int64_t heads = q.dim(2);
  const double scale = call.attrs[attr::scale];
  const auto scaled = [&](const Tensor& x) {
    return apply(ops::mul, {{attr::scalar, scale}, {attr::dtype, DType::F32}}, {x});
  };
  Tensor mask = operands[ops::sdpa_decode.mask], sink = operands[ops::sdpa_decode.sink];
  if (mask) mask = scaled(mask).view({mask.dim(0), heads, 1, mask.dim(3)});
  if (sink)
    sink =
        scaled(apply(ops::slice, {{attr::axis, 1}, {attr::start, 0}, {attr::size, 1}}, {sink})).view({1, heads, 1, 1});
  const Tensor query = q.view({q.dim(1), heads, 1, q.dim(3)});
  const OpCall sdpa{ops::sdpa, call.attrs, call.compute};
  convert(
      evaluate(sdpa, {{query, operands[1], operands[2], mask, {}, {}, sink, operands[ops::sdpa_decode.positions]}})[0],
      results[0]);
}

/// The channels-first op of a two-dimensional one: `conv` for `conv2d`.
OpCall channels_first(const OpCall& call) {
  const OpType type = call.is(ops::conv2d)       ? OpType(ops::conv)
                      : call.is(ops::max_pool2d) ? ops::max_pool
                                                 : ops::avg_pool;
  OpCall plain{type, call.attrs, call.compute};
  plain.attrs.erase(attr::image).erase(attr::weights_dtype).set({attr::dtype, DType::F32});
  return plain;
}

Types infer_window(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const Ints& image = call.attrs[attr::image];
  check_shape(image);
  require(image.size() == 3 && x.rank() == 4 && x.shape == Shape{1, 1, element_count(image), x.dim(3)},
          "{} is not [1,1,N*H*W,C] for the image {}", x, to_string(image));
  require(!call.attrs.has(attr::weights_dtype) || is_float(call.attrs[attr::weights_dtype]), "weights must be floats");
  const TensorType planes{x.dtype, {image[0], x.dim(3), image[1], image[2]}};
  std::vector<const TensorType*> types(operands.begin(), operands.end());
  types[0] = &planes;
  const Shape out = infer_types(channels_first(call), types)[0].shape;
  return {{x.dtype, {1, 1, out[0] * out[2] * out[3], out[1]}}};
}

void run_window(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const Ints& image = call.attrs[attr::image];
  Tensors planes(operands.begin(), operands.end());
  planes[0] = transposed(operands[0].view({image[0], image[1], image[2], operands[0].dim(3)}), {0, 3, 1, 2});
  // TTNN puts the output channels last, so they are the neighbours that share a block float's exponent.
  if (call.is(ops::conv2d) && call.attrs.has(attr::weights_dtype) && is_block_float(call.attrs[attr::weights_dtype])) {
    const DType dtype = call.attrs[attr::weights_dtype];
    planes[1] = transposed(transposed(planes[1], {1, 2, 3, 0}).to(dtype).to(DType::F32), {3, 0, 1, 2});
    if (planes[2]) planes[2] = planes[2].to(dtype);
  }
  convert(transposed(evaluate(channels_first(call), planes)[0], {0, 2, 3, 1}), results[0]);
}

}  // namespace

void add_device_layer_ops(std::vector<OpSemantics>& all) {
  all.push_back({ops::embedding, infer_embedding, run_embedding, &padding::kZero});
  all.push_back({ops::sdpa_decode, infer_decode, run_decode, &padding::kUnknown});
  for (const OpType op : OpTypes{ops::conv2d, ops::max_pool2d, ops::avg_pool2d})
    all.push_back({op, infer_window, run_window, &padding::kUnknown});
}

}  // namespace tessel
