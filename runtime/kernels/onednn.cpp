#include "runtime/kernels/onednn.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace tessel {
namespace {

using dnnl::memory;

struct Activation {
  OpType name;
  dnnl::algorithm algorithm;
  float alpha = 0;
  float beta = 0;
};

using enum dnnl::algorithm;
constexpr Activation kActivations[] = {
    {ops::relu, eltwise_relu},     {ops::relu6, eltwise_clip, 0, 6},
    {ops::gelu, eltwise_gelu_erf}, {ops::gelu_tanh, eltwise_gelu_tanh},
    {ops::silu, eltwise_swish, 1}, {ops::hardswish, eltwise_hardswish, 1.0f / 6, 0.5f},
};

const Activation* find_activation(OpType name) {
  const Activation* found = std::ranges::find(kActivations, name, &Activation::name);
  return found == std::end(kActivations) ? nullptr : found;
}

memory::data_type data_type(DType dtype) {
  using enum memory::data_type;
  return dtype == DType::F32 ? f32 : dtype == DType::F16 ? f16 : bf16;
}

void execute(const dnnl::primitive& primitive, const std::unordered_map<int, memory>& arguments) {
  dnnl::stream stream(cpu_engine());
  primitive.execute(stream, arguments);
  stream.wait();
}

memory wrap(const memory::desc& layout, const Tensor& tensor) { return {layout, cpu_engine(), tensor.data()}; }

}  // namespace

const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

memory::desc describe(DType dtype, const Shape& shape, const Ints& strides) {
  return {shape, data_type(dtype), strides.empty() ? row_major_strides(shape) : strides};
}

memory::desc describe_any(DType dtype, const Shape& shape) {
  return {shape, data_type(dtype), memory::format_tag::any};
}

dnnl::primitive_attr fusing(OpType activation) {
  dnnl::post_ops after;
  if (const Activation* fused = find_activation(activation))
    after.append_eltwise(fused->algorithm, fused->alpha, fused->beta);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(after);
  return attributes;
}

OpType unfused(OpType activation) { return find_activation(activation) ? OpType() : activation; }

Primitive::Primitive(const dnnl::primitive_desc& description) : description_(description), primitive_(description) {}

Primitive::Primitive(const dnnl::primitive_desc& description, const Tensor& weight, const memory::desc& layout)
    : Primitive(description) {
  const memory::desc wanted = description.weights_desc();
  weight_ = wanted == layout ? weight : Tensor(DType::U8, {static_cast<int64_t>(wanted.get_size())});
  if (wanted == layout) return;
  const memory from = wrap(layout, weight), to = wrap(wanted, weight_);
  execute(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

void Primitive::run(const Tensor& x, const Tensor& bias, const Tensor& result) const {
  const memory::desc source = description_.src_desc();
  const bool narrow = source.get_data_type() != memory::data_type::f32;
  const Tensor input = narrow ? x : x.to(DType::F32), offsets = bias ? bias.to(DType::F32) : bias;
  std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC, wrap(source, input)},
                                            {DNNL_ARG_DST, wrap(description_.dst_desc(), result)}};
  if (weight_) arguments[DNNL_ARG_WEIGHTS] = wrap(description_.weights_desc(), weight_);
  if (offsets) arguments[DNNL_ARG_BIAS] = wrap(description_.weights_desc(1), offsets);
  execute(primitive_, arguments);
}

}  // namespace tessel
