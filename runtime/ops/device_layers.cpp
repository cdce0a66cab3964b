// Layers whose TTNN form has other operands than ours. Each is typed and computed through the op that it stands for.

#include "runtime/core/convert.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

Tensor apply(std::string_view name, Attributes attrs, const Tensors& operands) {
  return evaluate({&op_def(name), std::move(attrs)}, operands)[0];
}

Tensor transposed(const Tensor& x, Ints permutation) {
  return apply("transpose", {{"perm", std::move(permutation)}}, {x});
}

Types infer_embedding(const OpCall& /*call*/, OperandTypes operands) {
  const TensorType &indices = *operands[0], &table = *operands[1];
  require_integer(indices, "the indices");
  require_rank(indices, 2, "the indices");
  require_rank(table, 2, "the table");
  return {{table.dtype, {indices.dim(0), indices.dim(1), table.dim(1)}}};
}

void run_embedding(const OpCall& /*call*/, TensorSpan operands, TensorSpan results) {
  convert(apply("gather", {{"axis", 0}}, {operands[1], operands[0]}), results[0]);
}

Types infer_decode(const OpCall& call, OperandTypes operands) {
  const TensorType &q = *operands[0], &k = *operands[1];
  require_rank(q, 4, "the query");
  require(q.dim(0) == 1, "the query must be [1,B,H,D], but is {}", q);
  const int64_t batch = q.dim(1), heads = q.dim(2);
  const TensorType query{q.dtype, {batch, heads, 1, q.dim(3)}};
  infer_types({&op_def("sdpa"), call.attrs},
              {{&query, &k, operands[2], nullptr, nullptr, nullptr, nullptr, operands[5]}});
  require(operands[2]->shape == k.shape, "the values must have the shape of the keys, {}", k);
  if (const TensorType* mask = operands[3]) {
    require_float(*mask, "the mask");
    require(mask->shape == Shape{1, 1, heads, k.dim(2)} || mask->shape == Shape{batch, 1, heads, k.dim(2)},
            "the mask must be [1 or B,1,H,T], but is {}", *mask);
  }
  if (const TensorType* sink = operands[4]) {
    require_float(*sink, "the sink");
    require(sink->shape == Shape{heads, kTile}, "the sink must be [H,32], but is {}", *sink);
  }
  return {q};
}

void run_decode(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const Tensor& q = operands[0];
  const int64_t heads = q.dim(2);
  const double scale = call.attrs.real("scale");
  const auto scaled = [&](const Tensor& x) { return apply("mul", {{"scalar", scale}, {"dtype", DType::F32}}, {x}); };
  Tensor mask = operands[3], sink = operands[4];
  if (mask) mask = scaled(mask).view({mask.dim(0), heads, 1, mask.dim(3)});
  if (sink) sink = scaled(apply("slice", {{"axis", 1}, {"start", 0}, {"size", 1}}, {sink})).view({1, heads, 1, 1});
  const Tensor query = q.view({q.dim(1), heads, 1, q.dim(3)});
  const OpCall sdpa{&op_def("sdpa"), call.attrs, call.compute};
  convert(evaluate(sdpa, {{query, operands[1], operands[2], mask, {}, {}, sink, operands[5]}})[0], results[0]);
}

/// The channels-first op of a two-dimensional one: `conv` for `conv2d`.
OpCall channels_first(const OpCall& call) {
  OpCall plain{&op_def(call.name().substr(0, call.name().size() - 2)), call.attrs, call.compute};
  plain.attrs.erase("image").erase("weights_dtype").set({"dtype", DType::F32});
  return plain;
}

Types infer_window(const OpCall& call, OperandTypes operands) {
  const TensorType& x = *operands[0];
  const Ints& image = call.attrs.ints("image");
  check_shape(image);
  require(image.size() == 3 && x.rank() == 4 && x.shape == Shape{1, 1, element_count(image), x.dim(3)},
          "{} is not [1,1,N*H*W,C] for the image {}", x, to_string(image));
  require(!call.attrs.has("weights_dtype") || is_float(call.attrs.dtype("weights_dtype")), "weights must be floats");
  const TensorType planes{x.dtype, {image[0], x.dim(3), image[1], image[2]}};
  std::vector<const TensorType*> types(operands.begin(), operands.end());
  types[0] = &planes;
  const Shape out = infer_types(channels_first(call), types)[0].shape;
  return {{x.dtype, {1, 1, out[0] * out[2] * out[3], out[1]}}};
}

void run_window(const OpCall& call, TensorSpan operands, TensorSpan results) {
  const Ints& image = call.attrs.ints("image");
  Tensors planes(operands.begin(), operands.end());
  planes[0] = transposed(operands[0].view({image[0], image[1], image[2], operands[0].dim(3)}), {0, 3, 1, 2});
  // TTNN puts the output channels last, so they are the neighbours that share a block float's exponent.
  if (call.is("conv2d") && call.attrs.has("weights_dtype") && is_block_float(call.attrs.dtype("weights_dtype"))) {
    const DType dtype = call.attrs.dtype("weights_dtype");
    planes[1] = transposed(transposed(planes[1], {1, 2, 3, 0}).to(dtype).to(DType::F32), {3, 0, 1, 2});
    if (planes[2]) planes[2] = planes[2].to(dtype);
  }
  convert(transposed(evaluate(channels_first(call), planes)[0], {0, 2, 3, 1}), results[0]);
}

}  // namespace

void add_device_layer_ops(std::vector<OpDef>& ops) {
  const auto add = [&](std::string_view name, int least, int most, auto infer, auto run) {
    ops.push_back({name, least, most, OpDef::kAnyResult, {}, infer, run});
  };
  add("embedding", 2, 2, infer_embedding, run_embedding);
  add("sdpa_decode", 3, 6, infer_decode, run_decode);
  add("conv2d", 2, 3, infer_window, run_window);
  add("max_pool2d", 1, 1, infer_window, run_window);
  add("avg_pool2d", 1, 1, infer_window, run_window);
}

}  // namespace tessel
